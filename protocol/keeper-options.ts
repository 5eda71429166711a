/** What a backend tells the keeper that it starts. Paths are as the sandbox sees them. */
export interface KeeperOptions {
  workdir: string;
  /** Holds the journal. It must exist, lie outside the workdir, and last as long as the workdir does. */
  stateDir: string;
  /** Keeps the file tools inside the workdir, where no sandbox does. */
  confined?: boolean;
  /** The ripgrep to use when there is none on PATH. */
  ripgrep?: string;
  /** Exits when it has no link and nothing to do, where no sandbox would end it. */
  exitWhenIdle?: boolean;
}
