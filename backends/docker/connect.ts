import { WorkspaceError } from '../../protocol/errors.js';
import { linkOverExec } from '../exec-link.js';
import type { Link } from '../link.js';
import { STATE_DIR, WORKDIR } from './container-options.js';
import type { Container } from './container.js';
import { exec } from './exec.js';

export async function connect(container: Container): Promise<Link> {
  try {
    return await container.call((api, signal) =>
      linkOverExec(container.name, { workdir: WORKDIR, stateDir: STATE_DIR }, (Cmd) =>
        exec(api, { Cmd, AttachStdin: true }, signal),
      ),
    );
  } catch (error) {
    // A container that stops or freezes can fail any step, each in its own way.
    const state = await container.state().catch(() => undefined);
    if (state === undefined || state === 'running') throw error;
    if (state === 'gone') throw container.lost();
    throw new WorkspaceError('sandbox_stopped', `The container ${container.name} is ${state}.`);
  }
}
