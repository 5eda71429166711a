import { CommanderError } from 'commander';
import { messageOf } from '../protocol/errors.js';
import { note } from './print.js';

export const exitCodes = {
  failed: 1,
  usage: 2,
  // These three are as timeout(1) and the shell have them, for commands that pass on another's exit code.
  timedOut: 124,
  notRun: 125,
  cancelled: 130,
} as const;

/** The command line itself is wrong. */
export class UsageError extends Error {}

/** Prints the message and sets the exit code. The process ends once its output is written. */
export function reportFailure(error: unknown, exitCode = exitCodeOf(error)): void {
  // Commander has printed its own.
  if (!(error instanceof CommanderError)) note(`dws: ${messageOf(error)}`);
  if (process.env.DWS_DEBUG) console.error(error);
  process.exitCode = exitCode;
}

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 1 ? exitCodes.usage : error.exitCode;
  return error instanceof UsageError ? exitCodes.usage : exitCodes.failed;
}
