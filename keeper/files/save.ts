import { relative } from 'node:path';
import type { ToolContext } from '../context.js';
import { writeAtomically } from './atomic-write.js';
import { unifiedDiff } from './diff.js';
import { isInside, type ResolvedPath } from './paths.js';
import { markSeen, sha256Of } from './seen.js';

/** Ends a Write or an Edit, and returns its metadata. The caller holds the file's lock. */
export async function saveChange(
  { path, realPath }: ResolvedPath,
  before: Buffer | undefined,
  after: Buffer,
  { workdir, stateDir, signal }: ToolContext,
): Promise<{ file_path: string; diff: string }> {
  const diff = unifiedDiff(relative(isInside(workdir, path) ? workdir : '/', path), before, after);
  await writeAtomically(realPath, after, { signal });
  await markSeen(stateDir, realPath, sha256Of(after));
  return { file_path: path, diff };
}
