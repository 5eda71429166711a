import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { WorkflowUpdateFailedError } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { query } from '../../client/temporal/query.js';
import { workflowCode } from '../../dist/workers/workflow-code.js';
import { WORKSPACE_WORKFLOW, workflowIdOf } from '../../protocol/names.js';
import { HOST_WATCH_WORKFLOW } from '../../protocol/workspace/hosts.js';
import { awaitFile, sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });

test('a query that waits for a worker while a timer fires and a call arrives leaves a history that replays', async () => {
  const ws = await rig.open({ backend: { type: 'local' }, lifecycle: { pauseAfterIdleMs: 3000 } });
  const handle = rig.handleOf(ws);
  await rig.workers[0].kill('SIGTERM');
  const status = ws.status();
  await until(async () => (await handle.describe()).raw.pendingWorkflowTask);
  const result = sh(ws, 'echo after');

  await rig.startWorker();
  expect([await result, (await status).id]).toEqual(['after\n', ws.id]);
  await Worker.runReplayHistory(await workflowCode({}), await handle.fetchHistory(), handle.workflowId);
});

test('a call that a new worker takes after two tasks with nothing to write leaves a history that replays', async () => {
  const ws = await rig.open();
  const handle = rig.handleOf(ws);
  const lastEvent = async () => (await handle.fetchHistory()).events.at(-1);
  const isSettled = async () => !(await handle.describe()).raw.pendingWorkflowTask;
  const first = sh(ws, awaitFile('go-on'));
  // The second round of the follower waits for the call's end.
  await until(async () => (await lastEvent()).activityTaskScheduledEventAttributes);
  await handle.signal('padding');
  await until(isSettled);
  writeFileSync(path.join((await ws.status()).workdir, 'go-on'), '');
  await first;
  await until(async () => (await handle.describe()).raw.pendingActivities.length === 0);
  await until(isSettled);

  await rig.restartWorkers('SIGTERM');
  expect(await sh(ws, 'echo after')).toBe('after\n');
  await Worker.runReplayHistory(await workflowCode({}), await handle.fetchHistory(), handle.workflowId);
});

test('a worker answers the first query after each kind of task that it has run itself', async () => {
  const ws = await rig.open();
  const handle = rig.handleOf(ws);
  const unopened = await rig.temporal.workflow.start(WORKSPACE_WORKFLOW, {
    taskQueue: rig.taskQueue,
    workflowId: workflowIdOf(randomUUID()),
  });
  await until(async () => !(await unopened.describe()).raw.pendingWorkflowTask);
  expect(await unopened.query('status')).toMatchObject({ state: 'new' });
  await unopened.terminate();

  const steps = [
    () => sh(ws, 'true'),
    () => sh(ws, 'true'),
    () => expect(handle.executeUpdate('callTool')).rejects.toThrow(WorkflowUpdateFailedError),
    () => handle.signal('padding'),
  ];
  for (const step of steps) {
    await step();
    expect(await handle.query('status')).toMatchObject({ state: 'ready' });
  }
});

test('a new worker answers queries about workflows whose last task had nothing to write', async () => {
  const workspace = rig.handleOf(await rig.open());
  await workspace.signal('padding');
  // Unlike a workspace, this workflow ends such a task with no command. It waits for a host that is away.
  const host = await rig.temporal.workflow.start(HOST_WATCH_WORKFLOW, {
    taskQueue: rig.taskQueue,
    workflowId: randomUUID(),
    args: [{ host: 'away', down: { since: new Date().toISOString(), workspaces: 1 } }],
  });
  await until(async () => (await host.describe()).searchAttributes.dwsAttention);
  await host.signal('padding');
  for (const handle of [workspace, host])
    await until(async () => !(await handle.describe()).raw.pendingWorkflowTask);

  await rig.restartWorkers('SIGTERM');
  expect(await workspace.query('status')).toMatchObject({ state: 'ready' });
  expect(await host.query('__temporal_workflow_metadata')).toBeDefined();
  await host.terminate();
});

test('a new worker answers a query after an event that calls for no task', async () => {
  const handle = rig.handleOf(await rig.open());
  await rig.temporal.workflowService.updateWorkflowExecutionOptions({
    namespace: 'default',
    workflowExecution: { workflowId: handle.workflowId },
    workflowExecutionOptions: { priority: { priorityKey: 2 } },
    updateMask: { paths: ['priority'] },
  });
  expect(
    (await handle.fetchHistory()).events.at(-1).workflowExecutionOptionsUpdatedEventAttributes,
  ).toBeTruthy();

  await rig.restartWorkers('SIGTERM');
  expect(await handle.query('status')).toMatchObject({ state: 'ready' });
});

test('a workflow that was terminated before it saw its last event still answers queries', async () => {
  const handle = rig.handleOf(await rig.open());
  await rig.workers[0].kill('SIGTERM');
  await handle.signal('pause');
  await handle.terminate();

  await rig.startWorker();
  for (const name of ['status', 'ended:status'])
    expect(await handle.query(name)).toMatchObject({ backend: 'local' });
});

test('a query that meets the task of a refused update does not make its worker miss the next event', async () => {
  await rig.workers[0].kill('SIGTERM');
  await rig.startWorker({ cachedWorkflows: 10 });
  const handles = [];
  while (handles.length < 12) handles.push(rig.handleOf(await rig.open()));

  // Temporal drops such a task, and gives its event ids out again. A workflow has left the cache by its next turn, and
  // in about one turn of four, the query is replayed after the task.
  for (let round = 0; round < 4; round++) {
    const [signal, state] = round % 2 === 0 ? ['pause', 'paused'] : ['resume', 'ready'];
    for (const handle of handles) {
      const asked = query(handle, 'status');
      await expect(handle.executeUpdate('callTool')).rejects.toThrow(WorkflowUpdateFailedError);
      await asked;
      await handle.signal(signal);
      await until(async () => (await query(handle, 'status')).state === state, 30_000);
    }
  }
});
