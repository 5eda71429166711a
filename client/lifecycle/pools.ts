import { setTimeout as sleep } from 'node:timers/promises';
import { poolIdOf } from '../../common/pool-id.js';
import { fromErrorData } from '../../protocol/errors.js';
import { STATUS_QUERY } from '../../protocol/names.js';
import type { WorkspaceSpec } from '../../protocol/spec/workspace.js';
import {
  parsePoolSize,
  POOL_WORKFLOW,
  pooledBackendOf,
  poolWorkflowIdOf,
  RESIZE_SIGNAL,
  type Pool,
  type PoolStatus,
} from '../../protocol/workspace/pools.js';
import type { Session } from '../session.js';
import { ask } from '../temporal/ask.js';
import { listRunning } from '../temporal/list.js';
import { query } from '../temporal/query.js';
import { withPackedContext } from './build-context.js';
import { withAbsolutePaths } from './host-paths.js';

const FIRST_GAP_MS = 100;
const LONGEST_GAP_MS = 5000;

export async function keepWarm(session: Session, spec: WorkspaceSpec, given: number): Promise<Pool> {
  const { client, taskQueue, storage } = session;
  const size = parsePoolSize(given);
  const backend = await withPackedContext(storage, pooledBackendOf(withAbsolutePaths(spec)));
  const workflowId = poolWorkflowIdOf(poolIdOf(taskQueue, backend));
  await ask(session, workflowId, () =>
    client.workflow.signalWithStart(POOL_WORKFLOW, {
      workflowId,
      taskQueue,
      args: [{ backend, size }],
      signal: RESIZE_SIGNAL,
      signalArgs: [size],
      staticSummary: 'Warm pool',
    }),
  );

  for (let gapMs = FIRST_GAP_MS; ; gapMs = Math.min(gapMs * 1.3, LONGEST_GAP_MS)) {
    await sleep(gapMs);
    const { settled, failure, ...pool } = await statusOf(session, workflowId);
    if (failure) throw fromErrorData(failure);
    if (!settled) continue;
    for (const { host, ready, problem } of pool.hosts)
      if (problem) session.warn(`The pool has ${ready} ready on host ${host}. ${problem.message}`);
    return pool;
  }
}

export async function listPools(session: Session): Promise<Pool[]> {
  const ids = (await listRunning(session, POOL_WORKFLOW)).map(({ workflowId }) => workflowId);
  const statuses = await Promise.all(ids.sort().map((workflowId) => statusOf(session, workflowId)));
  return statuses.flatMap(({ settled, failure, ...pool }) => (pool.size > 0 ? [pool] : []));
}

function statusOf(session: Session, workflowId: string): Promise<PoolStatus> {
  const { client } = session;
  const handle = client.workflow.getHandle(workflowId);
  return ask(session, workflowId, () => query<PoolStatus>(handle, STATUS_QUERY));
}
