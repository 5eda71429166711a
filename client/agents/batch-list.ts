import {
  BATCH_MEMO,
  BATCH_WORKFLOW,
  batchWorkflowIdOf,
  type BatchIdentity,
  type BatchStatus,
  type Plan,
} from '../../protocol/agents/batches.js';
import { STATUS_QUERY } from '../../protocol/names.js';
import type { Session } from '../session.js';
import { listRunning } from '../temporal/list.js';
import { query } from '../temporal/query.js';

export interface BatchSummary {
  id: string;
  /** In ISO 8601. */
  startedAt: string;
  /** The model or the agent that does its prompts. */
  agent?: string;
  /** Absent if no worker told it in time. */
  status?: BatchStatus;
}

/** What a new batch keeps in its memo for the list. Its workflow's own start moves each time that it continues as new. */
export const listingOf = ({ agent, runner }: Plan) => ({
  startedAt: new Date().toISOString(),
  agent: typeof runner === 'object' ? 'program' : (runner ?? agent?.model),
});

const ASKED_AT_ONCE = 8;
const ANSWER_MS = 10_000;

/** Newest first. */
export async function listBatches(session: Session): Promise<BatchSummary[]> {
  const { client } = session;
  const batches = (await listRunning(session, BATCH_WORKFLOW))
    .map(({ workflowId, startTime, memo }): BatchSummary => {
      const { startedAt = startTime.toISOString(), agent } = (memo?.[BATCH_MEMO] ??
        {}) as Partial<BatchIdentity>;
      return { id: workflowId.slice(batchWorkflowIdOf('').length), startedAt, agent };
    })
    .sort((a, b) => b.startedAt.localeCompare(a.startedAt));

  async function ask(batch: BatchSummary): Promise<void> {
    const handle = client.workflow.getHandle(batchWorkflowIdOf(batch.id));
    batch.status = await query<BatchStatus>(handle, STATUS_QUERY);
  }
  for (let at = 0; at < batches.length; at += ASKED_AT_ONCE) {
    const some = batches.slice(at, at + ASKED_AT_ONCE);
    await client.withDeadline(Date.now() + ANSWER_MS, () => Promise.allSettled(some.map(ask)));
    // There is no worker, so the rest would only wait as long again.
    if (!some.some(({ status }) => status)) break;
  }
  return batches;
}
