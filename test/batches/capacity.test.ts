import { randomUUID } from 'node:crypto';
import { useRig } from '../support/rig.js';
import { until } from '../support/until.js';
import { expectNoWorkspaces, resultsOf } from './helpers.js';

const rig = useRig({ backends: ['local'], capacity: 1 });

test('a task waits for room on a full host, says so, and loses no attempt', async () => {
  const occupant = await rig.open();
  const spec = { backend: { type: 'local' }, limits: { outageTimeoutMs: 200 } };
  const batch = await rig.workspaces.runBatch(randomUUID(), [{ id: 'a', command: 'true' }], { spec });
  const ended = batch.wait();
  await until(() => rig.warnings.some((warning) => /is full.*Still trying/.test(warning)));
  await occupant.destroy();
  await ended;
  expect(await resultsOf(batch)).toMatchObject([{ status: 'succeeded', attempts: 1 }]);
  await expectNoWorkspaces(rig);
});
