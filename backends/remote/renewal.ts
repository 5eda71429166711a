const LONGEST_PERIOD_MS = 60_000;

/**
 * Renews a sandbox's lifetime now, and again until `signal` aborts. One that fails is not reported: there is time for
 * another before the lifetime ends, and whoever uses the sandbox notices if it has stopped.
 */
export function keepRenewing(lifetimeMs: number, signal: AbortSignal, renew: () => Promise<unknown>): void {
  if (signal.aborted) return;
  const attempt = () => void renew().catch(() => undefined);
  const timer = setInterval(attempt, Math.min(lifetimeMs / 3, LONGEST_PERIOD_MS)).unref();
  signal.addEventListener('abort', () => clearInterval(timer), { once: true });
  attempt();
}
