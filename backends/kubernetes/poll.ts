import { setTimeout as sleep } from 'node:timers/promises';

/** Asks until the answer is yes: often at first, and later once a second. */
export async function poll(
  signal: AbortSignal,
  isDone: (elapsedMs: number) => Promise<boolean>,
): Promise<void> {
  const began = performance.now();
  const elapsedMs = () => performance.now() - began;
  while (!(await isDone(elapsedMs()))) await sleep(elapsedMs() < 10_000 ? 250 : 1000, undefined, { signal });
}
