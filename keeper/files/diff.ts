import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from 'diff';
import { limits } from '../../protocol/limits.js';
import { countLineFeeds } from './lines.js';

const CONTEXT_LINES = 3;
/** Comparing blocks the keeper, so it gets little input and little time. */
const MAX_COMPARED_BYTES = 2 * 1024 * 1024;
const TIMEOUT_MS = 250;
const CUT_NOTICE = '[The change is too large to show in full.]\n';
const LF = 0x0a;

/** A unified diff of at most `limits.diffBytes`. `before` is undefined for a new file. */
export function unifiedDiff(name: string, before: Buffer | undefined, after: Buffer): string {
  const old = before ?? Buffer.alloc(0);
  if (before?.equals(after)) return '';
  const oldName = before ? `a/${name}` : '/dev/null';
  const newName = `b/${name}`;

  const { start, fromEnd } = changedRegion(old, after);
  const oldPart = old.subarray(start, old.length - fromEnd);
  const newPart = after.subarray(start, after.length - fromEnd);
  const patch =
    oldPart.length + newPart.length <= MAX_COMPARED_BYTES &&
    structuredPatch(oldName, newName, oldPart.toString(), newPart.toString(), undefined, undefined, {
      context: CONTEXT_LINES,
      timeout: TIMEOUT_MS,
    });
  if (!patch) return `--- ${oldName}\n+++ ${newName}\n${CUT_NOTICE}`;

  const linesBefore = countLineFeeds(old.subarray(0, start));
  for (const hunk of patch.hunks) {
    hunk.oldStart += linesBefore;
    hunk.newStart += linesBefore;
  }
  const text = Buffer.from(formatPatch(patch, FILE_HEADERS_ONLY));
  if (text.length <= limits.diffBytes) return text.toString();
  const cut = text.lastIndexOf(LF, limits.diffBytes - CUT_NOTICE.length - 1) + 1;
  return text.toString('utf8', 0, cut) + CUT_NOTICE;
}

/** The whole lines that differ, with their context. Only these are compared, however large the file. */
function changedRegion(a: Buffer, b: Buffer): { start: number; fromEnd: number } {
  const shorter = Math.min(a.length, b.length);
  let start = 0;
  while (start < shorter && a[start] === b[start]) start++;
  let common = 0;
  while (common < shorter - start && a[a.length - 1 - common] === b[b.length - 1 - common]) common++;

  let end = a.length - common;
  for (let line = 0; line <= CONTEXT_LINES; line++) {
    start = a.subarray(0, line === 0 ? start : Math.max(start - 1, 0)).lastIndexOf(LF) + 1;
    end = a.indexOf(LF, end) + 1 || a.length;
  }
  return { start, fromEnd: a.length - end };
}
