import { useRig } from '../support/rig.js';

const rig = useRig({ backends: ['local'] });

test('more calls than one run may have, in bursts of more than may be in flight, are all answered', async () => {
  const ws = await rig.open();
  await ws.callTool('Write', { file_path: 'f', content: 'x' });
  let answered = 0;
  for (let burst = 0; burst < 84; burst++) {
    const results = await Promise.all(
      Array.from({ length: 25 }, () => ws.callTool('Read', { file_path: 'f' })),
    );
    answered += results.filter(({ state }) => state === 'success').length;
  }
  expect(answered).toBe(2100);
  expect((await rig.handleOf(ws).describe()).historyLength).toBeLessThan(3000);
}, 400_000);
