import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { messageOf } from '../../protocol/errors.js';
import { LATE_QUERY } from '../../protocol/names.js';

const RETRY_MS = 20;
const RESEND_AFTER_MS = [400, 800, 3000];

/** Sends a query, and again if it came too late: see workers/late-queries.ts. */
export async function query<Reply>(handle: WorkflowHandle, name: string, ...args: unknown[]): Promise<Reply> {
  for (;;) {
    try {
      return await againIfSlow(() => handle.query<Reply, unknown[]>(name, ...args));
    } catch (error) {
      if (messageOf(error) !== LATE_QUERY) throw error;
    }
    await sleep(RETRY_MS);
  }
}

/**
 * A busy workflow's query can be held up far longer than a new one takes. Temporal lets one query wait for a workflow
 * task, and its client retries any other after seconds. One that a newer task overtakes in the worker is lost for 30 s.
 */
function againIfSlow<Reply>(send: () => Promise<Reply>): Promise<Reply> {
  let timers: NodeJS.Timeout[] = [];
  return new Promise<Reply>((resolve, reject) => {
    timers = RESEND_AFTER_MS.map((ms) => setTimeout(() => void send().then(resolve, () => undefined), ms));
    send().then(resolve, reject);
  }).finally(() => timers.forEach(clearTimeout));
}
