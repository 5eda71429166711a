/** One entry of an archive, whatever its format. Nothing in it is trusted. */
export type Member = { name: string; mode: number | undefined; mtime?: Date } & (
  | { type: 'directory' }
  | { type: 'symlink' | 'hardlink'; target: string }
  /** `content` gives exactly `size` bytes or fails. It must be read before the next member. */
  | { type: 'file'; size: number; content: AsyncIterable<Buffer> }
);

export interface Totals {
  /** Everything but directories. */
  files: number;
  /** The files' content, with hard-linked content counted once. A tar of them is somewhat larger. */
  bytes: number;
}

/** What packing would put in an archive. */
export interface Measure extends Totals {
  /** Files and directories, as the side that extracts counts them. */
  entries: number;
}
