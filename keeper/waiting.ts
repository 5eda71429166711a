/** Resolves when `finished` does, or after `ms`. */
export function within(ms: number, finished: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void finished.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Stops waiting, and throws the reason, when `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
