/** For each locked path, the turn of the last task in its queue. These promises never reject. */
const lastTurns = new Map<string, Promise<unknown>>();

/**
 * Runs `task` once all earlier tasks for the same path have ended. Pass a real path, so that every
 * name of a file shares one lock. The lock is not reentrant, and binds only this process.
 */
export async function withLock<T>(realPath: string, task: () => Promise<T>): Promise<T> {
  const result = (lastTurns.get(realPath) ?? Promise.resolve()).then(task);
  const turn = result.catch(() => undefined);
  lastTurns.set(realPath, turn);
  try {
    return await result;
  } finally {
    if (lastTurns.get(realPath) === turn) lastTurns.delete(realPath);
  }
}
