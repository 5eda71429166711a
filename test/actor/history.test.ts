import { awaitFile, bash, sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });
const runIdOf = async (ws) => (await rig.handleOf(ws).describe()).runId;

/** Makes the history long, with signals that do nothing. */
async function rollOver(ws) {
  const first = await runIdOf(ws);
  while ((await runIdOf(ws)) === first) await rig.handleOf(ws).signal('padding');
}

test('continuing as new every few calls loses no call, and repeats none', async () => {
  const ws = await rig.open({ backend: { type: 'local' }, limits: { historyEvents: 20 } });
  let streamed = '';
  const long = bash(ws, `echo start | tee -a starts; ${awaitFile('go-on')}; echo end`, {
    onOutput: (text) => (streamed += text),
  });
  await ws.snapshot({ callId: 'once' });

  const runs = new Set();
  for (let n = 1; n <= 30; n++) {
    await bash(ws, `echo ${n} >> lines`, { callId: `append-${n}` });
    runs.add(await runIdOf(ws));
  }
  await bash(ws, 'echo 1 >> lines', { callId: 'append-1' });
  await ws.snapshot({ callId: 'once' });
  await sh(ws, 'touch go-on');

  expect(runs.size).toBeGreaterThanOrEqual(3);
  expect([(await long).text, streamed]).toEqual(['start\nend\n', 'start\nend\n']);
  expect(await sh(ws, 'cat starts; seq 30 | cmp - lines')).toBe('start\n');
  expect(await ws.listSnapshots()).toHaveLength(1);
  expect((await rig.handleOf(ws).describe()).memo).toEqual({
    dwsSummary: expect.objectContaining({ id: ws.id, state: 'ready' }),
  });
});

test('a short call needs one workflow task, and no timer or queued activity', async () => {
  const ws = await rig.open();
  const growth = async () => {
    const before = (await rig.handleOf(ws).describe()).historyLength;
    await ws.listCalls();
    return (await rig.handleOf(ws).describe()).historyLength - before;
  };
  await until(async () => (await growth()) === 6);
  expect((await ws.status()).calls).toEqual([]);
});

test('a pause that waits for a call goes on waiting in the next run', async () => {
  const ws = await rig.open({ backend: { type: 'local' }, limits: { historyEvents: 60 } });
  const long = bash(ws, `${awaitFile('go-on')}; echo end`);
  await until(async () => (await ws.status()).calls.length === 1);
  const paused = ws.pause();
  await until(async () => (await ws.status()).pending.includes('pause'));
  await rollOver(ws);
  await ws.writeFile('go-on', '');
  await paused;
  expect([(await long).text, (await ws.status()).state]).toEqual(['end\n', 'paused']);
});

// An empty task could be merged with the next in a replay: see workflows/workspace/local-activities.ts.
test('a run that begins with only a running call records a command before its local activities', async () => {
  const ws = await rig.open({ backend: { type: 'local' }, limits: { historyEvents: 60 } });
  const handle = rig.handleOf(ws);
  const input = { name: 'Bash', input: { command: awaitFile('never') } };
  await handle.executeUpdate('callTool', { args: [input, { waitMs: 0 }] });
  await rollOver(ws);
  await ws.status();

  const { events } = await handle.fetchHistory();
  const completed = events.findIndex((event) => event.workflowTaskCompletedEventAttributes);
  expect(events[completed + 1].workflowPropertiesModifiedEventAttributes).toBeTruthy();
});
