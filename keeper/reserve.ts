import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

/** Enough for the records of a few calls. */
const RESERVE_BYTES = 256 * 1024;

/** Disk space that is given up when the disk is full. Without it, not even the call that makes room could be journalled. */
export class Reserve {
  private readonly file: string;
  private held = false;

  constructor(private readonly stateDir: string) {
    this.file = path.join(stateDir, 'reserve');
  }

  /** Holds the space if there is as much again, and lets go of it if not. */
  adjust(): void {
    try {
      if (this.held && this.isRoomy()) return;
      // Only a write tells for sure, since root may use more than is said to be free. Zeros might be compressed.
      fs.writeFileSync(this.file, randomBytes(2 * RESERVE_BYTES));
      fs.truncateSync(this.file, RESERVE_BYTES);
      this.held = true;
    } catch {
      this.held = false;
      fs.rmSync(this.file, { force: true });
    }
  }

  private isRoomy(): boolean {
    // Node.js has this since 18.15.
    if (!Object.hasOwn(fs, 'statfsSync')) return false;
    const { bavail, bsize } = fs.statfsSync(this.stateDir);
    return bavail * bsize > RESERVE_BYTES;
  }
}
