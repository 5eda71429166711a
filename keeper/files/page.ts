import { limits } from '../../protocol/limits.js';

/** Collects the lines of a result, up to a count and to `limits.pageBytes`. */
export class Page {
  readonly lines: string[] = [];
  /** Whether a line was turned away. All later ones then are too. */
  overflowed = false;
  private bytes = 0;

  constructor(private readonly maxLines: number) {}

  /** Returns whether the line fitted. */
  add(line: string): boolean {
    // Measured as it travels: in JSON a control character takes six bytes.
    this.bytes += Buffer.byteLength(JSON.stringify(line));
    this.overflowed = this.lines.length >= this.maxLines || this.bytes > limits.pageBytes;
    if (!this.overflowed) this.lines.push(line);
    return !this.overflowed;
  }

  /** The lines, then each notice that applies, in brackets. */
  text(...notices: (string | false)[]): string {
    const bracketed = notices.filter((notice) => notice !== false).map((notice) => `[${notice}]`);
    return [this.lines.join('\n'), ...bracketed].filter((part) => part !== '').join('\n\n');
  }
}
