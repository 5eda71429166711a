import { mkdir, stat } from 'node:fs/promises';
import { errnoOf, messageOf, WorkspaceError } from '../../protocol/errors.js';
import { HOME, ROOT, STATE_DIR } from './container-options.js';
import type { Container } from './container.js';
import type { EngineFacts } from './engine.js';
import { exec, outputOf } from './exec.js';

export async function makeHostWorkdir(path: string): Promise<void> {
  await mkdir(path, { recursive: true }).catch((error: unknown) => {
    throw unusable(path, messageOf(error));
  });
}

/**
 * Gives the directory's owner as `uid:gid`.
 * @throws `sandbox_lost` if it is gone.
 */
export async function findHostWorkdir(path: string): Promise<string> {
  const found = await stat(path).catch((error: unknown) => {
    if (errnoOf(error) !== 'ENOENT') throw unusable(path, messageOf(error));
    throw new WorkspaceError('sandbox_lost', `The workspace's directory ${path} no longer exists.`);
  });
  if (!found.isDirectory()) throw unusable(path, 'it is not a directory');
  return `${found.uid}:${found.gid}`;
}

/** The user in a container whose files the host sees as those of the directory's owner. */
export async function userFor(path: string, engine: EngineFacts): Promise<string> {
  const owner = await findHostWorkdir(path);
  if (engine.users === 'remapped') {
    throw unusable(path, 'the engine runs with userns-remap, so no user in a container can own its files');
  }
  return engine.users === 'rootless' ? ROOT : owner;
}

// The marker lies where only root can write. So this does its work before the agent's first command, and never after.
const ADD_USER = `
set -e
if [ ! -e /etc/dws-user ]; then
  uid=\${1%:*} gid=\${1#*:}
  grep -qs "^[^:]*:[^:]*:$uid:" /etc/passwd || echo "dws:x:$uid:$gid::${HOME}:/bin/sh" >> /etc/passwd
  grep -qs "^[^:]*:[^:]*:$gid:" /etc/group || echo "dws:x:$gid:" >> /etc/group
  mkdir -p ${HOME}
  chown -hR "$1" ${HOME} ${STATE_DIR}
  : > /etc/dws-user
fi
echo added`;

/** Gives a user other than root a name, a home, and the keeper's state, which may have had another owner. */
export async function addUser(container: Container, user: string): Promise<void> {
  if (user === ROOT) return;
  const command = {
    Cmd: ['/bin/sh', '-c', ADD_USER, 'sh', user],
    User: ROOT,
    // The image's own paths may lead to files that the agent can write.
    Env: ['PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'LD_LIBRARY_PATH=', 'LD_PRELOAD='],
  };
  const output = await container.call(async (api, signal) => outputOf(await exec(api, command, signal)));
  if (!/^added$/m.test(output)) throw new Error(`Could not add user ${user} to ${container.name}. ${output}`);
}

function unusable(path: string, reason: string): WorkspaceError {
  return new WorkspaceError('backend_failed', `backend.hostWorkdir ${path} cannot be used: ${reason}.`);
}
