import { WorkspaceError } from '../../protocol/errors.js';
import { formatBytes, limits } from '../../protocol/limits.js';

// Text here is latin1, one character for each byte, so bytes that are not UTF-8 pass through unchanged.

/** Bounds the memory that an edit takes, and how long it blocks the keeper. */
const MAX_OCCURRENCES = 100_000;

export interface Occurrence {
  start: number;
  end: number;
}

/**
 * The byte ranges, not overlapping, where a non-empty `oldString` occurs. An LF in it matches CRLF too,
 * unless it has a CR of its own: then the caller is spelling out line endings.
 */
export function findOccurrences(content: Buffer, oldString: string): Occurrence[] {
  const text = content.toString('latin1');
  const needle = toLatin1(oldString);
  const exact = needle.includes('\r') || !needle.includes('\n');
  const haystack = exact ? text : withoutCrlf(content).toString('latin1');

  // Positions are asked for in rising order, so one pass maps them all.
  let dropped = 0;
  let nextCrlf = exact ? -1 : text.indexOf('\r\n');
  const inContent = (position: number): number => {
    while (nextCrlf !== -1 && nextCrlf < position + dropped) {
      dropped++;
      nextCrlf = text.indexOf('\r\n', nextCrlf + 2);
    }
    return position + dropped;
  };

  const found: Occurrence[] = [];
  for (let at = haystack.indexOf(needle); at !== -1; at = haystack.indexOf(needle, at + needle.length)) {
    if (found.length === MAX_OCCURRENCES) {
      throw new WorkspaceError(
        'too_large',
        `old_string occurs more than ${MAX_OCCURRENCES} times. Make it more specific, or use sed in Bash.`,
      );
    }
    found.push({ start: inContent(at), end: inContent(at + needle.length) });
  }
  return found;
}

/** Puts `newString` in place of each occurrence, with the line endings of the text that it replaces. */
export function replaceOccurrences(
  content: Buffer,
  occurrences: Occurrence[],
  oldString: string,
  newString: string,
): Buffer {
  const text = content.toString('latin1');
  const replacement = toLatin1(newString);
  const exact = oldString.includes('\r') || !newString.includes('\n');
  const endingAt = endingFinder(text);

  let result = '';
  let copied = 0;
  for (const { start, end } of occurrences) {
    result += text.slice(copied, start);
    result += exact ? replacement : withEndingsOf(text.slice(start, end), replacement, endingAt(start));
    copied = end;
    if (result.length + text.length - copied > limits.editBytes) {
      throw new WorkspaceError(
        'too_large',
        `The edit would make the file larger than ${formatBytes(limits.editBytes)}. Use Bash for it.`,
      );
    }
  }
  return Buffer.from(result + text.slice(copied), 'latin1');
}

/**
 * Line by line, `replacement` takes the endings of `replaced`. Lines that both share at the end are paired
 * from the end, so that adding or removing a line above them does not shift a file's mixed endings.
 */
function withEndingsOf(replaced: string, replacement: string, fallback: string): string {
  const endings = replaced.match(/\r?\n/g) ?? [];
  const oldLines = replaced.split(/\r?\n/).slice(0, -1);
  const newLines = replacement.split('\n');
  const unended = newLines.pop() ?? '';

  let shared = 0;
  while (shared < newLines.length && newLines.at(-1 - shared) === oldLines.at(-1 - shared)) shared++;

  const ended = newLines.map((line, index) => {
    if (line.endsWith('\r')) return `${line}\n`;
    const fromEnd = newLines.length - index;
    return line + ((fromEnd <= shared ? endings.at(-fromEnd) : endings[index]) ?? endings.at(-1) ?? fallback);
  });
  return ended.join('') + unended;
}

/** For rising positions, the ending of the line at each. A last line without one follows the line before. */
function endingFinder(text: string): (position: number) => string {
  const last = text.lastIndexOf('\n');
  let lineFeed = -1;
  return (position) => {
    if (lineFeed < position) lineFeed = position > last ? last : text.indexOf('\n', position);
    return text[lineFeed - 1] === '\r' ? '\r\n' : '\n';
  };
}

/** `replaceAll` would take many times the file's size in memory when it has millions of lines. */
function withoutCrlf(content: Buffer): Buffer {
  const result = Buffer.allocUnsafe(content.length);
  let length = 0;
  for (let at = 0; at < content.length; at++) {
    if (content[at] !== 0x0d || content[at + 1] !== 0x0a) result[length++] = content[at] ?? 0;
  }
  return result.subarray(0, length);
}

function toLatin1(text: string): string {
  return Buffer.from(text).toString('latin1');
}
