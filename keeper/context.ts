import type { KeeperOptions } from '../protocol/keeper-options.js';

/** What a tool has to work with, for the length of one call. */
export interface ToolContext extends KeeperOptions {
  /** Aborted when the call is cancelled. */
  signal: AbortSignal;
}

/** The folder of the keeper's state that holds each call's output. Read and Grep may look in it even when confined. */
export const CALLS_FOLDER = 'calls';
