import type Docker from 'dockerode';
import { HOME, ROOT, STATE_DIR } from './container-options.js';
import type { Container } from './container.js';
import { runScript } from './run-script.js';

// Root has no capabilities in such a container. It cannot give a directory away, so it opens it to all.
// The user may own the volume already: Podman sees to that, and so does the repair below.
// Only root can write the marker. So this does its work before the agent's first command, and never after.
const ADD_USER = `
set -e
if [ ! -e /etc/dws-user ]; then
  uid=\${1%:*} gid=\${1#*:}
  if stat -c %u ${STATE_DIR}/* 2> /dev/null | grep -qvx "$uid"; then echo foreign; exit; fi
  [ "$(stat -c %u ${STATE_DIR})" = "$uid" ] || chmod 777 ${STATE_DIR} 2> /dev/null || { echo foreign; exit; }
  grep -qs "^[^:]*:[^:]*:$uid:" /etc/passwd || echo "dws:x:$uid:$gid::${HOME}:/bin/sh" >> /etc/passwd
  grep -qs "^[^:]*:[^:]*:$gid:" /etc/group || echo "dws:x:$gid:" >> /etc/group
  mkdir -p ${HOME}
  chmod 777 ${HOME}
  : > /etc/dws-user
fi
echo added`;

/** Gives a running container's user, unless that is root, a name, a home, and a place for the keeper's state. */
export async function addUser(container: Container, found: Docker.ContainerInspectInfo): Promise<void> {
  const user = found.Config.User;
  if (user === ROOT) return;
  const command = {
    Cmd: ['/bin/sh', '-c', ADD_USER, 'sh', user],
    User: ROOT,
    // The image's own paths may lead to files that the agent can write.
    Env: ['PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'LD_LIBRARY_PATH=', 'LD_PRELOAD='],
  };

  let output = await container.run(command);
  if (output === 'foreign') {
    // hostWorkdir has changed owner since the keeper last ran.
    const script = `chown -hR ${user} ${STATE_DIR}`;
    const grants = { VolumesFrom: [found.Id], CapAdd: ['CHOWN', 'DAC_OVERRIDE'] };
    output = `${await runScript(container.engine, { image: found.Image, script, grants }, container.step)}\n${await container.run(command)}`;
  }
  if (!/^added$/m.test(output)) throw new Error(`Could not add user ${user} to the container. ${output}`);
}
