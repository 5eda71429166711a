import { constants, createReadStream } from 'node:fs';
import { access, stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { WorkspaceError } from '../protocol/errors.js';
import { limits } from '../protocol/limits.js';
import { cannot } from './errors.js';
import { measureDirectory, packDirectory } from './pack.js';
import { checkTotals } from './quota.js';

export interface Source {
  kind: 'file' | 'directory';
  mode: number;
  /** The size of the file, or of all files in the directory. */
  bytes: number;
  /** A file's bytes, or a tar of a directory's contents. */
  open: () => Readable;
}

/**
 * Looks at one end of an upload or a download. A link is followed here, and kept as a link further down.
 * @throws `not_found`, `too_large`, or `invalid_input` for what is neither a file nor a directory.
 */
export async function inspectSource(path: string): Promise<Source> {
  const stats = await stat(path).catch(cannot('read', path));
  if (!stats.isFile() && !stats.isDirectory()) {
    throw new WorkspaceError('invalid_input', `${path} is a pipe, socket or device, and cannot be copied.`);
  }
  await access(path, constants.R_OK).catch(cannot('read', path));
  const totals = stats.isFile() ? { files: 1, entries: 1, bytes: stats.size } : await measureDirectory(path);
  checkTotals(path, totals, limits.transferBytes, limits.transferEntries);
  return {
    kind: stats.isFile() ? 'file' : 'directory',
    mode: stats.mode & 0o777,
    bytes: totals.bytes,
    open: () => (stats.isFile() ? createReadStream(path) : packDirectory(path)),
  };
}
