import { WorkspaceError } from '../../protocol/errors.js';
import { limits } from '../../protocol/limits.js';

/**
 * Runs a read or a search with a signal that aborts when the call is cancelled or its time is up, and
 * then throws the reason. `advice` tells the model how to ask for less.
 */
export async function withDeadline<T>(
  cancelled: AbortSignal,
  advice: string,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  cancelled.throwIfAborted();
  const controller = new AbortController();
  const cancel = () => controller.abort(cancelled.reason);
  cancelled.addEventListener('abort', cancel);
  const timer = setTimeout(() => {
    const message = `Stopped after ${limits.searchMs / 1000} seconds without an answer. ${advice}`;
    controller.abort(new WorkspaceError('too_large', message));
  }, limits.searchMs);
  try {
    return await task(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    cancelled.removeEventListener('abort', cancel);
  }
}
