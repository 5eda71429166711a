/** Resolves when `finished` settles, either way, or after `ms`. */
export function within(ms: number, finished: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const done = () => {
      clearTimeout(timer);
      resolve();
    };
    finished.then(done, done);
  });
}
