import type { Client } from '@temporalio/client';
import type { Storage } from '../storage/index.js';

/** What every handle of one `Workspaces` shares. */
export interface Session {
  client: Client;
  /** The server, for messages. */
  address: string;
  taskQueue: string;
  storage: Storage;
  outageTimeoutMs: number;
  warn: (message: string) => void;
  /** Aborted by `disconnect`. */
  signal: AbortSignal;
}
