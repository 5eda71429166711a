import { sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });

test("initialize waits while Temporal refuses updates because the workflow's task fails", async () => {
  const id = rig.newId();
  const failing = await rig.temporal.workflow.start('noSuchWorkflow', {
    workflowId: `workspace:${id}`,
    taskQueue: rig.taskQueue,
    workflowTaskTimeout: '1s',
  });
  await until(async () => (await failing.describe()).raw.pendingWorkflowTask?.attempt >= 3);

  const warnings = [];
  const client = await rig.connect({ onWarning: (text) => warnings.push(text) });
  const opening = client.initialize(id, { backend: { type: 'local' } });
  await Promise.race([opening, until(() => warnings.length > 0)]);
  await failing.terminate();
  expect(await sh(await opening, 'echo hi')).toBe('hi\n');
});
