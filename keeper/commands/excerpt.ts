import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { limits } from '../../protocol/limits.js';
import { omission, withoutPartialEnd, withoutPartialStart, type Output } from './output.js';

const MAX_BYTES_PER_CHAR = 3;

/** The text for a command's result: all its output, or the start and the end, and a file with the rest. */
export async function excerpt(
  output: Output,
  end: number,
  callDir: string,
): Promise<{ text: string; outputFile?: string }> {
  if (end <= limits.resultChars * MAX_BYTES_PER_CHAR) {
    const text = output.read(0, end).toString();
    if (text.length <= limits.resultChars) return { text };
  }

  const outputFile = path.join(callDir, 'output.txt');
  const stored = cut(output, end, limits.outputHeadBytes, limits.outputTailBytes);
  const gap = stored.leftOut > 0 ? omission(`${stored.leftOut} bytes left out`) : '';
  await writeFile(outputFile, [stored.head, gap, stored.tail]);

  // The notice, and the line on how the command ended, must fit as well.
  const half = limits.resultChars / 2 - 500;
  const shown = cut(output, end, half, half);
  const holds =
    stored.leftOut > 0 ? `All but ${stored.leftOut} bytes of the output are` : 'The whole output is';
  const notice = omission(
    `${shown.leftOut} bytes left out. ${holds} in ${outputFile}: use Read or Grep on it`,
  );
  return { text: shown.head.toString() + notice + shown.tail.toString(), outputFile };
}

function cut(output: Output, end: number, headBytes: number, tailBytes: number) {
  let head = output.read(0, Math.min(end, headBytes));
  let tail = output.readLast(Math.min(tailBytes, end - head.length), end);
  if (head.length + tail.length < end) [head, tail] = [withoutPartialEnd(head), withoutPartialStart(tail)];
  return { head, tail, leftOut: end - head.length - tail.length };
}
