import { hasCode, WorkspaceError } from '../../protocol/errors.js';
import type { Step } from '../backend.js';
import { judge, keepOne } from '../remote/claims.js';
import { prepare } from '../remote/prepare.js';
import { keepRenewing } from '../remote/renewal.js';
import type { E2bSandbox } from './access.js';
import type { Api } from './api.js';
import type { E2bBox } from './box.js';
import { lost } from './connect.js';
import { creationOptions, FIXED_FIELDS, LABELS, lifetimeMsOf, settingsOf } from './settings.js';

const imageAdvice =
  'Set backend.template to one that has Node.js and lets its user write to /home/user, such as "base".';

export async function open(api: Api, sandbox: E2bSandbox, step: Step, expectFiles: boolean): Promise<void> {
  let ids = await findFitting(api, sandbox);
  const isNew = ids.length === 0 && !expectFiles;
  if (isNew) {
    step.progress(`Creating a sandbox from the template ${sandbox.spec.template}`);
    const created = await api.create(creationOptions(sandbox));
    // A rival may have created one too, and the list may not show this one yet.
    ids = [...new Set([created, ...(await findFitting(api, sandbox))])];
  }
  const box = await wakeOne(api, sandbox, ids, expectFiles);
  if (!box) throw expectFiles ? lost(sandbox) : new Error('The E2B sandbox went while it was being opened.');

  const preparing = new AbortController();
  const lifetimeMs = lifetimeMsOf(sandbox);
  keepRenewing(lifetimeMs, preparing.signal, () => api.renew(box.id, lifetimeMs));
  try {
    await prepare(box, { extraPip: sandbox.spec.extraPip, expectFiles, imageAdvice }, step);
  } catch (error) {
    // The next spec gets a sandbox of another name, so nothing would come back for this one.
    if (isNew && hasCode(error, 'backend_failed') && (await judge(box, 'spare')) === 'spare')
      await api.kill(box.id);
    throw error;
  } finally {
    preparing.abort();
  }

  if ((await judge(box, 'claimed')) === 'spare') {
    await api.kill(box.id);
    throw new Error(`Another worker found the E2B sandbox ${box.id} to be spare.`);
  }
  await box.leaveTrafficToken();
}

export async function resume(api: Api, sandbox: E2bSandbox): Promise<void> {
  const ids = (await api.find(LABELS.name, sandbox.name)).map(({ sandboxId }) => sandboxId);
  const box = await wakeOne(api, sandbox, ids, true);
  if (!box) throw lost(sandbox);
  await box.leaveTrafficToken();
}

async function wakeOne(
  api: Api,
  sandbox: E2bSandbox,
  ids: string[],
  expectFiles: boolean,
): Promise<E2bBox | undefined> {
  const woken = await Promise.all(ids.map((id) => api.wake(id, lifetimeMsOf(sandbox))));
  const boxes = woken.filter((box) => box !== undefined);
  return keepOne(boxes, { expectFiles }, ({ id }) => api.kill(id));
}

/**
 * Kills sandboxes that were made from another spec and never used, as when a workflow is terminated while it opens one, and
 * returns the ids of the rest. One that was used is neither killed nor adopted, since it may lack the network policy asked for.
 */
async function findFitting(api: Api, sandbox: E2bSandbox): Promise<string[]> {
  const found = await api.find(LABELS.name, sandbox.name);
  const outdated = found.filter(({ metadata }) => metadata[LABELS.settings] !== settingsOf(sandbox));
  for (const { sandboxId } of outdated) {
    const box = await api.wake(sandboxId, lifetimeMsOf(sandbox));
    if (box && (await judge(box)) === 'claimed') {
      throw new WorkspaceError(
        'backend_failed',
        `This workspace has the E2B sandbox ${sandboxId}, which differs from the spec in one of ${FIXED_FIELDS.join(', ')}. Give the spec that it was made with, or destroy the workspace.`,
      );
    }
    await api.kill(sandboxId);
  }
  return found.filter((info) => !outdated.includes(info)).map(({ sandboxId }) => sandboxId);
}
