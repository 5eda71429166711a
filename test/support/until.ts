import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for `check` to give something truthy without throwing, and returns that. */
export async function until(check, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(50)) {
    let failure = new Error(`Still not so after ${timeoutMs} ms: ${check}`);
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      failure = error;
    }
    if (Date.now() > deadline) throw failure;
  }
}
