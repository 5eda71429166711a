import { homedir } from 'node:os';
import path from 'node:path';

/** No shell expands the `~` in a file, or in `--flag=~/path`. */
export function resolvePath(given: string, from = '.'): string {
  return path.resolve(from, given.replace(/^~(?=\/|$)/, homedir));
}
