import { posix } from 'node:path';
import { isLiteral, type Word } from './words.js';

const MAX_DIRECTORIES = 8;
const MAX_LENGTH = 1024;

/** The directories that a command may run in. `undefined` stands for one that is not known. */
export type Directories = readonly (string | undefined)[];

export function union(first: Directories, second: Directories): Directories {
  const all = [...new Set([...first, ...second])];
  return all.length > MAX_DIRECTORIES ? [undefined, ...all.slice(0, MAX_DIRECTORIES - 1)] : all;
}

/** Where a `cd` with these arguments leads, if it succeeds. */
export function afterCd(directories: Directories, args: Word[]): Directories {
  const [target] = args;
  if (!target || args.length > 1 || !isLiteral(target) || target.text.startsWith('-')) return [undefined];
  if (target.text.length > MAX_LENGTH) return [undefined];
  // The shell takes `link/..` by its letters if that leads somewhere, and follows the link if not.
  if (/[^./]\.*\/+(\.\/+)*\.\.(\/|$)/.test(target.text)) return [undefined];
  if (target.text.startsWith('/')) return [posix.resolve(target.text)];
  return directories.map((directory) =>
    directory && directory.length <= MAX_LENGTH ? posix.resolve(directory, target.text) : undefined,
  );
}
