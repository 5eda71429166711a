import { execFileSync, spawnSync } from 'node:child_process';
import { describeWhen } from './describe-when.js';

export const describeBubblewrap = describeWhen(
  () => spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', '--proc', '/proc', 'true']).status === 0,
  'bubblewrap, and a kernel that lets this user make user namespaces',
);

/** The host's ids of the `bwrap` processes that run a sandbox. */
export function bwrapsOf(sandboxName) {
  return execFileSync('ps', ['-eww', '-o', 'pid=,args='], { encoding: 'utf8', maxBuffer: 2 ** 26 })
    .split('\n')
    .filter((line) => /^ *\d+ bwrap /.test(line) && line.includes(sandboxName))
    .map((line) => parseInt(line));
}
