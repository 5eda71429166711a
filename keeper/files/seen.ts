import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { WorkspaceError } from '../../protocol/errors.js';
import { formatBytes, limits } from '../../protocol/limits.js';
import { writeAtomically } from './atomic-write.js';
import { withLock } from './locks.js';
import type { ResolvedPath } from './paths.js';
import { requireRegularFile } from './stat.js';

/** Files are spread over 256 buckets that each keep their newest, so an update is small and nothing needs pruning. */
const FILES_PER_BUCKET = 40;

const bucketFormat = z.object({
  version: z.literal(1),
  files: z.array(z.object({ realPath: z.string(), sha256: z.string() })),
});

export function sha256Of(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex');
}

/** Records the content that the model last saw in a file. The caller holds the file's lock. */
export async function markSeen(stateDir: string, realPath: string, sha256: string): Promise<void> {
  const bucket = bucketOf(stateDir, realPath);
  // The prefix keeps this lock apart from the caller's, even if the file is the bucket itself.
  await withLock(`seen:${bucket}`, async () => {
    const known = await load(bucket);
    const newest = known.at(-1);
    if (newest?.realPath === realPath && newest.sha256 === sha256) return;
    const others = known.filter((file) => file.realPath !== realPath);
    const files = [...others, { realPath, sha256 }].slice(-FILES_PER_BUCKET);
    // On a full disk a Read must still work, and a change that was made must not be reported as failed.
    // A lost record only gets the next change refused.
    await writeAtomically(bucket, JSON.stringify({ version: 1, files })).catch(() => undefined);
  });
}

/** The content of a file that is about to change. Throws unless it is what the model last saw. */
export async function readIfSeen(
  stateDir: string,
  { path, realPath }: ResolvedPath,
  stats: Stats,
): Promise<Buffer> {
  requireRegularFile(path, stats);
  if (stats.size > limits.editBytes) {
    throw new WorkspaceError(
      'too_large',
      `${path} is over the ${formatBytes(limits.editBytes)} that Edit and Write can change. Use Bash for it.`,
    );
  }
  const seen = (await load(bucketOf(stateDir, realPath))).find((file) => file.realPath === realPath);
  if (!seen) {
    throw new WorkspaceError('not_allowed', `${path} has not been read yet. Read it before changing it.`);
  }
  const content = await readFile(realPath);
  if (sha256Of(content) !== seen.sha256) {
    throw new WorkspaceError(
      'not_allowed',
      `${path} has changed since it was last read. Read it again before changing it.`,
    );
  }
  return content;
}

function bucketOf(stateDir: string, realPath: string): string {
  return join(stateDir, 'seen', `${sha256Of(realPath).slice(0, 2)}.json`);
}

/** A bucket that is missing, damaged or of another version counts as empty. */
async function load(bucket: string): Promise<z.infer<typeof bucketFormat>['files']> {
  try {
    return bucketFormat.parse(JSON.parse(await readFile(bucket, 'utf8'))).files;
  } catch {
    return [];
  }
}
