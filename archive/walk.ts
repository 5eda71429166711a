import type { BigIntStats } from 'node:fs';
import { lstat, readdir, readlink, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { WorkspaceError } from '../protocol/errors.js';
import { cannot } from './errors.js';
import { isUtf8 } from './utf8.js';

export interface WalkOptions {
  /** Gets each path, relative to the directory and with `/`. Leaving out a directory leaves out its contents. */
  exclude?: (path: string) => boolean;
  /** Takes what a link points to in place of the link. A dangling link or a loop is then an error. */
  followSymlinks?: boolean;
  /** Gets the path of each link before it is followed, and rejects to forbid that. */
  checkLink?: (path: string) => Promise<unknown>;
}

export interface Found {
  /** Relative to the directory, with `/`. */
  name: string;
  type: 'File' | 'Directory' | 'SymbolicLink' | 'Link';
  stats: BigIntStats;
  /** What a symbolic link holds, or the earlier name of a hard link. */
  target?: string;
}

/** Lists a directory's contents, each directory before its own, in the byte order of their names. */
export async function* walk(root: string, options: WalkOptions): AsyncGenerator<Found> {
  const { exclude, followSymlinks, checkLink } = options;
  const firstNames = new Map<string, string>();

  async function* visit(prefix: string, ancestors: string[]): AsyncGenerator<Found> {
    const directory = join(root, prefix);
    const names = await readdir(directory, 'buffer').catch(cannot('read', directory));
    for (const bytes of names.sort((a, b) => a.compare(b))) {
      const name = prefix + bytes.toString();
      if (exclude?.(name)) continue;
      const path = join(root, name);
      requireUtf8(bytes, path);
      let stats = await lstat(path, { bigint: true }).catch(cannot('read', path));
      if (followSymlinks && stats.isSymbolicLink()) {
        await checkLink?.(path);
        stats = await stat(path, { bigint: true }).catch(cannot('follow the link', path));
      }
      const inode = inodeOf(stats);

      if (stats.isDirectory()) {
        if (followSymlinks && ancestors.includes(inode)) {
          throw new WorkspaceError(
            'invalid_input',
            `${path} links to a directory that holds it. Remove the link.`,
          );
        }
        yield { name, type: 'Directory', stats };
        yield* visit(`${name}/`, [...ancestors, inode]);
      } else if (stats.isSymbolicLink()) {
        const target = await readlink(path, 'buffer').catch(cannot('read', path));
        requireUtf8(target, path);
        yield { name, type: 'SymbolicLink', stats, target: target.toString() };
      } else if (stats.isFile()) {
        const target = firstNames.get(inode);
        if (target === undefined && stats.nlink > 1) firstNames.set(inode, name);
        yield { name, type: target === undefined ? 'File' : 'Link', stats, target };
      }
    }
  }

  yield* visit('', [inodeOf(await stat(root, { bigint: true }).catch(cannot('read', root)))]);
}

function inodeOf({ dev, ino }: BigIntStats): string {
  return [dev, ino].join(':');
}

function requireUtf8(name: Buffer, path: string): void {
  if (isUtf8(name)) return;
  throw new WorkspaceError('invalid_input', `The name or link target of ${path} is not UTF-8. Rename it.`);
}
