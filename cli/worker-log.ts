import type { LogEntry } from '@temporalio/worker';
import { isErrorCode, messageOf, type ErrorCode } from '../protocol/errors.js';
import { note } from './print.js';

/** Failures that an operator should hear of. Any other code is an answer for the caller. */
const TROUBLE: ErrorCode[] = ['internal', 'backend_unavailable', 'storage_unavailable'];

/** Has Temporal log warnings and errors as plain lines, and leave signals to us. It must precede any worker. */
export async function installRuntime(): Promise<void> {
  const { DefaultLogger, Runtime } = await import('@temporalio/worker');
  Runtime.install({
    logger: process.env.DWS_DEBUG ? new DefaultLogger('DEBUG') : new DefaultLogger('WARN', write),
    // Left to itself, the native core writes to standard output, in colour.
    telemetryOptions: { logging: { forward: {} } },
    shutdownSignals: [],
  });
}

function write({ level, message, meta = {}, timestampNanos }: LogEntry): void {
  // The worker on the host's queue runs only activities, by design.
  if (message.startsWith('No workflows registered')) return;
  const { error, workflowId } = meta as { error?: { type?: unknown }; workflowId?: string };
  if (isErrorCode(error?.type) && !TROUBLE.includes(error.type)) return;

  const time = new Date(Number(timestampNanos / 1_000_000n)).toISOString();
  note(
    `${time} ${level} ${message}${workflowId ? ` (${workflowId})` : ''}${error ? `: ${messageOf(error)}` : ''}`,
  );
}
