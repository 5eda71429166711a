import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { access, constants, mkdir, open, realpath, rename, rm, stat } from 'node:fs/promises';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { removeTree } from '../archive/remove-tree.js';
import type { Batch } from '../client/index.js';
import { messageOf, WorkspaceError } from '../protocol/errors.js';
import { UsageError } from './errors.js';
import { print, warn } from './print.js';

/** Finds out before the batch runs, and not hours later, that its results cannot be written. */
export async function prepareResults(out: string, taskFile: string): Promise<void> {
  const [target, source] = await Promise.all(
    [out, taskFile].map((file) => stat(file).catch(() => undefined)),
  );
  if (target?.isDirectory()) throw new UsageError(`--out ${out} is a directory. Name a file.`);
  if (target && !target.isFile())
    throw new UsageError(`--out ${out} is not a file. Leave it out to print the results.`);
  if (target && target.ino === source?.ino && target.dev === source.dev) {
    throw new UsageError('--out names the file of tasks. Name another.');
  }
  try {
    await mkdir(path.dirname(out), { recursive: true });
    await access(path.dirname(out), constants.W_OK);
  } catch (error) {
    throw new WorkspaceError('invalid_input', `Cannot write ${out}: ${messageOf(error)}`);
  }
}

/** The batch that wrote `out`, if one did. */
export async function batchOfResults(out: string): Promise<string | undefined> {
  try {
    await using file = await open(out);
    for await (const line of file.readLines()) return (JSON.parse(line) as { batch?: string }).batch;
  } catch {
    // It is missing, or something else.
  }
  return undefined;
}

/** Replaces `out` whole or not at all, or else prints. The tasks' files go to a directory beside it. */
export async function writeResults(
  batch: Batch,
  out: string | undefined,
  signal?: AbortSignal,
): Promise<void> {
  const root = path.resolve(`${out ?? fileNameOf(batch.id)}.files`);
  async function* lines(): AsyncGenerator<string> {
    for await (const { saveFiles, ...result } of batch.results({ signal })) {
      let files: string | undefined;
      if (saveFiles) {
        files = path.join(root, fileNameOf(result.id));
        // What an earlier attempt left there must not pass for this one's.
        await removeTree(files);
        await saveFiles(files).catch((error: unknown) =>
          warn(`Not all files of task "${result.id}" were saved. ${messageOf(error)}`),
        );
      }
      yield `${JSON.stringify({ ...result, files, batch: batch.id })}\n`;
    }
  }

  if (out === undefined) {
    for await (const line of lines()) print(line);
    return;
  }
  const target = await realpath(out).catch(() => out);
  const partial = `${target}.${process.pid}.partial`;
  try {
    await pipeline(lines, createWriteStream(partial, { flush: true }));
    await rename(partial, target);
  } finally {
    await rm(partial, { force: true });
  }
}

/** One name for each id, also where letter case does not count. A plain id is its own. */
function fileNameOf(id: string): string {
  if (/^[a-z0-9][a-z0-9_-]{0,99}$/.test(id)) return id;
  const hash = createHash('sha256').update(JSON.stringify(id)).digest('hex');
  return `${id.replace(/[^\w-]/g, '_').slice(0, 100)}.${hash.slice(0, 12)}`;
}
