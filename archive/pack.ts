import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Header, Pax } from 'tar';
import { WorkspaceError } from '../protocol/errors.js';
import { cannot } from './errors.js';
import type { Totals } from './member.js';
import { BLOCK, paddingAfter } from './tar.js';
import { type Found, walk, type WalkOptions } from './walk.js';

/**
 * A tar of the directory's contents, without owners, sockets, FIFOs or devices. The same tree gives the same
 * bytes. Anything that cannot be read, or that shrinks while it is read, fails the stream.
 */
export function packDirectory(directory: string, options: WalkOptions = {}): Readable {
  return Readable.from(blocks(directory, options), { objectMode: false });
}

/** What `packDirectory` would pack now, and so what `extractArchive` would count. */
export async function measureDirectory(directory: string, options: WalkOptions = {}): Promise<Totals> {
  const totals = { files: 0, bytes: 0 };
  for await (const found of walk(directory, options)) {
    if (found.type !== 'Directory') totals.files++;
    totals.bytes += sizeOf(found);
  }
  return totals;
}

async function* blocks(directory: string, options: WalkOptions): AsyncGenerator<Buffer> {
  for await (const found of walk(directory, options)) {
    yield headerOf(found);
    const size = sizeOf(found);
    if (size > 0) yield* contentOf(join(directory, found.name), size);
    if (paddingAfter(size) > 0) yield Buffer.alloc(paddingAfter(size));
  }
  yield Buffer.alloc(2 * BLOCK);
}

function sizeOf({ type, stats }: Found): number {
  return type === 'File' ? Number(stats.size) : 0;
}

function headerOf(found: Found): Buffer {
  const { name, type, stats, target } = found;
  const fields = { path: type === 'Directory' ? `${name}/` : name, linkpath: target, size: sizeOf(found) };
  const mtime = new Date(Math.floor(stats.mtime.getTime() / 1000) * 1000);
  const block = Buffer.alloc(BLOCK);
  const header = new Header({ ...fields, type, mtime, mode: Number(stats.mode) & 0o7777, uid: 0, gid: 0 });
  const needsPax = header.encode(block);
  return needsPax ? Buffer.concat([new Pax(fields).encode(), block]) : block;
}

/** The header has promised `size` bytes, so a file that has grown since is cut there. */
async function* contentOf(path: string, size: number): AsyncGenerator<Buffer> {
  const file = createReadStream(path, { end: size - 1 });
  try {
    yield* file;
  } catch (error) {
    cannot('read', path)(error);
  }
  if (file.bytesRead < size) {
    throw new WorkspaceError(
      'invalid_input',
      `${path} shrank while it was read. Stop what writes it, and try again.`,
    );
  }
}
