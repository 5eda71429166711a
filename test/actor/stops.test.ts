import path from 'node:path';
import { Rig, sh } from '../support/rig.js';

const rig = new Rig();
const factory = path.join(__dirname, '../support/stopping-backend.cjs');
const customBackends = { stopping: [factory, 'createStoppingBackend', rig.root] };
beforeAll(() => rig.start({ worker: { backends: [], customBackends } }));
afterAll(() => rig.stop());

test.each(['/open', 'prepare', 'packWorkdir', 'unpackWorkdir'])(
  'a sandbox that is stopped from outside at %s is started again, and the step goes on',
  async (stopAt) => {
    const ws = await rig.open({ backend: { type: 'custom', name: 'stopping', options: { stopAt } } });
    await sh(ws, 'echo kept > note');
    const { id } = await ws.snapshot();
    await sh(ws, 'rm note');
    await ws.restore(id);
    expect(await sh(ws, 'cat note')).toBe('kept\n');
  },
);
