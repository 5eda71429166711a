import { open } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { errnoOf, messageOf, WorkspaceError } from '../protocol/errors.js';
import { limits } from '../protocol/limits.js';
import { ByteReader } from './byte-reader.js';
import { cannot, damaged } from './errors.js';
import type { Member, Totals } from './member.js';
import { Quota } from './quota.js';
import { tarMembers } from './tar.js';
import { TreeWriter } from './tree-writer.js';
import { zipMembers } from './zip.js';

interface Bounds {
  maxBytes: number;
  maxEntries?: number;
}

/**
 * Merges a tar, a tar.gz or (from a path) a zip into `target`, and resolves once it is on disk.
 *
 * Throws `invalid_input` for a damaged archive or a member that would land outside `target`, `too_large` past
 * a limit, and a stream's own error if it fails. A failure may leave some of the files, but none in part.
 */
export async function extractArchive(
  file: string | Readable,
  target: string,
  bounds: Bounds,
): Promise<Totals> {
  const source =
    typeof file === 'string' ? (await open(file).catch(cannot('read', file))).createReadStream() : file;
  // The stream may fail before it is read. Reading it then throws that error.
  source.on('error', () => undefined);
  try {
    const members = await membersOf(new ByteReader(source), typeof file === 'string' ? file : undefined);
    return await writeMembers(members, target, bounds);
  } finally {
    source.destroy();
  }
}

/** The same for members that come from no archive. They are trusted no more than those that do. */
export async function writeMembers(
  members: AsyncIterable<Member> | Member[],
  target: string,
  { maxBytes, maxEntries = limits.transferEntries }: Bounds,
): Promise<Totals> {
  const quota = new Quota(maxBytes, maxEntries);
  await new TreeWriter(target, quota).write(members);
  return quota.totals;
}

async function membersOf(reader: ByteReader, path: string | undefined): Promise<AsyncIterable<Member>> {
  const start = reader.peek(4);
  const magic = (await (path === undefined ? start : start.catch(cannot('read', path)))).toString('hex');
  if (magic.startsWith('1f8b')) return tarMembers(new ByteReader(gunzip(reader.rest())));
  if (magic !== '504b0304' && magic !== '504b0506') return tarMembers(reader);
  if (path !== undefined) return zipMembers(path);
  throw new WorkspaceError(
    'invalid_input',
    'A zip cannot be read from a stream. Save it to a file, or send a tar.',
  );
}

async function* gunzip(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    // Reading the last stream throws the pipeline's error.
    yield* pipeline(chunks, createGunzip({ chunkSize: 64 * 1024 }), () => undefined);
  } catch (error) {
    throw errnoOf(error)?.startsWith('Z_') ? damaged(messageOf(error)) : error;
  }
}
