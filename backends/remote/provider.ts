import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { canonicalJson } from '../../protocol/canonical.js';
import type { Box } from './box.js';
import type { Route } from './port-link.js';

/** The labels by which a sandbox is found again. */
export const LABELS = {
  name: 'dws.name',
  deployment: 'dws.deployment',
  workspaceId: 'dws.workspace',
  /** A digest of the fields that the provider takes only when it creates a sandbox. */
  settings: 'dws.settings',
} as const;

export const digestOf = (value: unknown) =>
  createHash('sha256').update(canonicalJson(value)).digest('hex').slice(0, 32);

export interface Rental {
  id: string;
  running: boolean;
  /** Its `LABELS.settings`. */
  settings?: string;
}

export interface RunningBox extends Box {
  routeTo(port: number): Promise<Route>;
  /** Called on the box that `wake` gave, once it is the one to keep. */
  afterWaking?(): Promise<void>;
}

/** What differs between cloud providers, for one workspace's sandbox. Its methods end with the step that made it. */
export interface Provider {
  /** Every sandbox of this name that is not being deleted. A listing that fails must throw. */
  find(): Promise<Rental[]>;
  /** May make a second one of the name. */
  create(settings: string): Promise<string>;
  /** Makes it run. Undefined if it is gone. */
  wake(id: string): Promise<RunningBox | undefined>;
  /** Never wakes it. Undefined if it does not run. */
  reach(id: string): Promise<RunningBox | undefined>;
  pause(id: string): Promise<void>;
  remove(id: string): Promise<void>;
  /** Tells the provider that it is in use, for as long as `signal` has not aborted. False if it no longer runs. */
  renew(id: string, signal: AbortSignal): Promise<boolean>;
}

const SETTLE_MS = 300_000;

/** Repeats `look` until it gives something, while a provider starts or stops a sandbox. */
export async function settled<T>(
  what: string,
  signal: AbortSignal,
  look: () => Promise<T | 'not yet'>,
): Promise<T> {
  const giveUp = Date.now() + SETTLE_MS;
  for (let delayMs = 50; Date.now() < giveUp; delayMs = Math.min(delayMs * 2, 1000)) {
    const found = await look();
    if (found !== 'not yet') return found;
    await sleep(delayMs, undefined, { signal });
  }
  throw new Error(`${what} within ${SETTLE_MS / 1000} s.`);
}
