import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { describeWhen } from '../support/describe-when.js';
import { Rig } from '../support/rig.js';

describeWhen(() => process.platform === 'linux', 'Linux')('a slow backend', () => {
  const rig = new Rig();
  const gate = path.join(rig.root, 'gate');
  const slow = [
    require.resolve('../support/slow-backend.cjs'),
    'createSlowBackend',
    path.join(rig.root, 'slow'),
    gate,
  ];
  beforeAll(() => rig.start({ worker: { customBackends: { slow } } }));
  afterAll(() => rig.stop());

  test('tells the caller how it is going, once for each line', async () => {
    const reports = [];
    function onProgress({ message }) {
      reports.push(message);
      if (message === 'Warming up') writeFileSync(gate, '');
    }
    await rig.workspaces.initialize(
      rig.newId(),
      { backend: { type: 'custom', name: 'slow' } },
      { onProgress },
    );
    expect(reports.filter((message) => message === 'Warming up')).toHaveLength(1);
  });
});
