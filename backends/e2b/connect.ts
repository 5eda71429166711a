import { WorkspaceError } from '../../protocol/errors.js';
import type { SandboxIdentity } from '../backend.js';
import { KeeperClient } from '../keeper-client.js';
import { PortLink, ProxyError } from '../remote/port-link.js';
import { startKeeper } from '../remote/start-keeper.js';
import type { Api } from './api.js';
import { LABELS } from './settings.js';

export const lost = ({ name }: SandboxIdentity) =>
  new WorkspaceError('sandbox_lost', `E2B no longer has the sandbox ${name}.`);

const stopped = (id: string, why: string) =>
  new WorkspaceError('sandbox_stopped', `The E2B sandbox ${id} ${why}.`);

/** Links to the keeper of a running sandbox. It sends no request that could resume one. */
export async function connect(
  api: Api,
  sandbox: SandboxIdentity,
  signal: AbortSignal,
): Promise<{ id: string; link: PortLink }> {
  const id = await findRunning(api, sandbox);
  try {
    return { id, link: await linkTo(api, id, signal) };
  } catch (error) {
    // A sandbox that pauses or goes can fail any step, each in its own way.
    if (!(error instanceof WorkspaceError)) await findRunning(api, sandbox);
    throw error;
  }
}

/** `sandbox_stopped` makes the workflow call `resume`, which also clears away extra sandboxes. */
async function findRunning(api: Api, sandbox: SandboxIdentity): Promise<string> {
  const [found, extra] = await api.find(LABELS.name, sandbox.name);
  if (!found) throw lost(sandbox);
  if (extra) throw stopped(found.sandboxId, 'is not the only one of its name');
  if (found.state !== 'running') throw stopped(found.sandboxId, 'is paused');
  return found.sandboxId;
}

async function linkTo(api: Api, id: string, signal: AbortSignal): Promise<PortLink> {
  const box = await api.reach(id);
  if (!box) throw stopped(id, 'is not running');
  const [{ port, token }, trafficToken] = await Promise.all([startKeeper(box), box.readTrafficToken()]);
  const link = new PortLink(box.routeTo(port, trafficToken), token);
  try {
    // Only the proxy can tell whether the traffic token is still good.
    await new KeeperClient(link).ask('hello', {}, signal);
    return link;
  } catch (error) {
    link.close();
    const refused = error instanceof ProxyError && error.status === 403;
    throw refused ? stopped(id, 'must be resumed for its traffic token') : error;
  }
}
