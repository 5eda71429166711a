import { spawnSync } from 'node:child_process';

/** A zombie does not count: not every test machine has an init that reaps them. */
export function isAlive(pid) {
  return /^[^Z]/.test(
    spawnSync('ps', ['-o', 'state=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim(),
  );
}
