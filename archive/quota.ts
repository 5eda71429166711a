import { WorkspaceError } from '../protocol/errors.js';
import { formatBytes } from '../protocol/limits.js';
import type { Measure, Member, Totals } from './member.js';

/** Counts what an archive asks for before it is written, and throws `too_large` past a limit. */
export class Quota {
  readonly totals: Totals = { files: 0, bytes: 0 };
  private entries = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly maxEntries: number,
  ) {}

  addMember(member: Member): void {
    this.addEntry();
    if (member.type !== 'directory') this.totals.files++;
    if (member.type === 'file') this.totals.bytes += member.size;
    if (this.totals.bytes > this.maxBytes) throw tooLarge(formatBytes(this.maxBytes));
  }

  addEntry(): void {
    if (++this.entries > this.maxEntries) throw tooLarge(`${this.maxEntries} entries`);
  }
}

function tooLarge(limit: string): WorkspaceError {
  return new WorkspaceError(
    'too_large',
    `The archive holds more than the limit of ${limit}. Leave some files out.`,
  );
}

/** Refuses, before anything is sent, what the other end would refuse. */
export function checkTotals(
  what: string,
  { entries, bytes }: Measure,
  maxBytes: number,
  maxEntries: number,
): void {
  if (bytes <= maxBytes && entries <= maxEntries) return;
  const [size, limit] =
    bytes > maxBytes ? [formatBytes(bytes), formatBytes(maxBytes)] : [`${entries} entries`, maxEntries];
  throw new WorkspaceError(
    'too_large',
    `${what} holds ${size}, over the limit of ${limit}. Leave some of it out.`,
  );
}
