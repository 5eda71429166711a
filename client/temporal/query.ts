import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcDeadlineError, type WorkflowHandle } from '@temporalio/client';
import { messageOf } from '../../protocol/errors.js';
import { LATE_QUERY } from '../../protocol/names.js';
import { isWithoutWorker } from './errors.js';

const RETRY_MS = 20;
const FIRST_TRY_MS = 3000;

/** Sends a query, and again if it came too late: see workers/late-queries.ts. */
export async function query<Reply>(handle: WorkflowHandle, name: string, ...args: unknown[]): Promise<Reply> {
  const send = () => handle.query<Reply, unknown[]>(name, ...args);
  for (;;) {
    try {
      // A worker drops a query that a newer workflow task overtakes, and Temporal would say so only after 30 s.
      return await handle.client.withDeadline(Date.now() + FIRST_TRY_MS, send).catch((error: unknown) => {
        if (isGrpcDeadlineError(error) || isWithoutWorker(error)) return send();
        throw error;
      });
    } catch (error) {
      if (messageOf(error) !== LATE_QUERY) throw error;
    }
    await sleep(RETRY_MS);
  }
}
