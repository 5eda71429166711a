import type { SpecOf } from '../../protocol/backend-specs.js';
import type { Backend, Step } from '../backend.js';
import { KeeperClient } from '../keeper-client.js';
import { withDeadline } from '../remote/deadline.js';
import { keepRenewing } from '../remote/renewal.js';
import { accessFor, workerKey, type E2bSandbox } from './access.js';
import { Api } from './api.js';
import { connect } from './connect.js';
import { open, resume } from './open.js';
import { FIXED_FIELDS, LABELS, lifetimeMsOf } from './settings.js';

const END_PROCESSES_MS = 10_000;

const apiFor = (sandbox: E2bSandbox, signal: AbortSignal) => Api.load(accessFor(sandbox), signal);

/** One E2B sandbox a workspace, found by its metadata. A worker remembers nothing of it, so any worker will do. */
export function createE2bBackend(): Backend<SpecOf<'e2b'>> {
  return {
    hostBound: false,
    pinnedFields: ['domain', ...FIXED_FIELDS],
    keepsFiles: () => true,

    open: async (sandbox, step, { expectFiles }) =>
      open(await apiFor(sandbox, step.signal), sandbox, step, expectFiles),

    resume: async (sandbox, { signal }) => resume(await apiFor(sandbox, signal), sandbox),

    // A paused sandbox holds no memory, so `deep` adds nothing.
    pause,

    async close(sandbox, step) {
      // A sandbox that is paused or silent must close too. Its processes end when it is next opened.
      await withDeadline(step.signal, END_PROCESSES_MS, (signal) => endProcesses(sandbox, signal)).catch(
        () => undefined,
      );
      await pause(sandbox, step);
    },

    async destroy(sandbox, { signal }) {
      const api = await apiFor(sandbox, signal);
      for (const { sandboxId } of await api.find(LABELS.name, sandbox.name)) await api.kill(sandboxId);
    },

    async connect(sandbox, signal) {
      const api = await apiFor(sandbox, signal);
      const { id, link } = await connect(api, sandbox, signal);
      const lifetimeMs = lifetimeMsOf(sandbox);
      keepRenewing(lifetimeMs, link.signal, async () => {
        if (!(await api.until(link.signal).renew(id, lifetimeMs))) link.close();
      });
      return link;
    },

    async list(deployment, signal) {
      if (!workerKey()) return [];
      const api = await Api.load(accessFor(), signal);
      const found = await api.find(LABELS.deployment, deployment);
      return found.flatMap(({ metadata, state }) => {
        const { [LABELS.name]: name, [LABELS.workspaceId]: workspaceId } = metadata;
        return name && workspaceId ? [{ name, deployment, workspaceId, running: state === 'running' }] : [];
      });
    },
  };
}

async function pause(sandbox: E2bSandbox, { signal }: Step): Promise<void> {
  const api = await apiFor(sandbox, signal);
  for (const { sandboxId, state } of await api.find(LABELS.name, sandbox.name)) {
    if (state === 'running') await api.pause(sandboxId);
  }
}

/** A pause would keep them, and the keeper with them. */
async function endProcesses(sandbox: E2bSandbox, signal: AbortSignal): Promise<void> {
  const { link } = await connect(await apiFor(sandbox, signal), sandbox, signal);
  const keeper = new KeeperClient(link);
  try {
    await keeper.ask('close', {}, signal);
  } finally {
    await keeper.dismiss(signal);
  }
}
