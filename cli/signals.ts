import { exitCodes } from './errors.js';
import { note } from './print.js';

/** Aborted by the first of `signals` to arrive, after printing `message`. A second one ends the process at once. */
export function interruptedBy(signals: NodeJS.Signals[], message: string, tell = note): AbortSignal {
  const controller = new AbortController();
  for (const signal of signals) {
    process.on(signal, () => {
      if (controller.signal.aborted) process.exit(exitCodes.cancelled);
      tell(message);
      controller.abort();
    });
  }
  return controller.signal;
}
