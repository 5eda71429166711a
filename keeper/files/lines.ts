import { limits } from '../../protocol/limits.js';

/** Enough for `limits.lineChars` characters of four bytes, a byte order mark, and one byte to see past them. */
const HEAD_BYTES = 4 * limits.lineChars + 4;
const TAIL_BYTES = 256;
const LF = 0x0a;
const CR = 0x0d;
const EMPTY: Buffer = Buffer.alloc(0);

/** A line without its ending. Only its two ends are kept, which overlap unless it is long. */
export interface Line {
  /** Counted from 1. */
  number: number;
  /** Where it starts in the stream, in bytes. */
  start: number;
  length: number;
  head: Buffer;
  tail: Buffer;
}

/**
 * Splits a stream at LF and CRLF in constant memory. A lone CR is no line break, so that line numbers
 * agree with those of ripgrep, sed and compilers.
 */
export class LineSplitter {
  private line: Line = { number: 1, start: 0, length: 0, head: EMPTY, tail: EMPTY };

  /** Lines before number `first` are only counted. */
  constructor(private readonly first: number) {}

  /** How many lines have ended so far. */
  get count(): number {
    return this.line.number - 1;
  }

  /** A line that lies wholly in `chunk` shares its memory. */
  *push(chunk: Buffer): Generator<Line> {
    let from = 0;
    for (let at = chunk.indexOf(LF); at !== -1; at = chunk.indexOf(LF, from)) {
      this.append(chunk, from, at, { ends: true });
      from = at + 1;
      const line = this.advance();
      if (line.number >= this.first) yield withoutCarriageReturn(line);
    }
    this.append(chunk, from, chunk.length, { ends: false });
  }

  /** Yields the last line, if it has no ending. */
  *end(): Generator<Line> {
    if (this.line.length === 0) return;
    const line = this.advance();
    if (line.number >= this.first) yield line;
  }

  private append(chunk: Buffer, from: number, to: number, { ends }: { ends: boolean }): void {
    const { line } = this;
    const isWhole = ends && line.length === 0;
    line.length += to - from;
    if (line.number < this.first) return;
    const head = chunk.subarray(from, Math.min(to, from + HEAD_BYTES - line.head.length));
    const tail = chunk.subarray(Math.max(from, to - TAIL_BYTES), to);
    line.head = isWhole ? head : Buffer.concat([line.head, head]);
    line.tail = isWhole ? tail : Buffer.concat([line.tail, tail]).subarray(-TAIL_BYTES);
  }

  private advance(): Line {
    const { line } = this;
    const start = line.start + line.length + 1;
    this.line = { number: line.number + 1, start, length: 0, head: EMPTY, tail: EMPTY };
    return line;
  }
}

function withoutCarriageReturn(line: Line): Line {
  if (line.tail.at(-1) !== CR) return line;
  const length = line.length - 1;
  return { ...line, length, head: line.head.subarray(0, length), tail: line.tail.subarray(0, -1) };
}

export function countLineFeeds(bytes: Buffer): number {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] === LF) count++;
  return count;
}
