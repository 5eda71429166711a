import { awaitFile, bash, sh, useRig } from '../support/rig.js';
import { isAlive } from '../support/processes.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });
const open = (lifecycle) => rig.open({ backend: { type: 'local' }, lifecycle });
const reaches = (ws, state) => until(async () => (await ws.status()).state === state);

test('an idle workspace pauses, its keeper exits, and a call wakes it', async () => {
  const ws = await open({ pauseAfterIdleMs: 500 });
  const keeper = Number(await sh(ws, 'ps -o ppid= -p $(cat $DWS_CALL/pid)'));
  await reaches(ws, 'paused');
  await until(() => !isAlive(keeper));
  expect((await rig.handleOf(ws).describe()).raw.pendingActivities).toEqual([]);
  expect(await sh(ws, 'echo awake')).toBe('awake\n');
  await reaches(ws, 'paused');
});

test('nothing pauses or closes for idleness during a call', async () => {
  const ws = await open({ pauseAfterIdleMs: 200 });
  const call = bash(ws, `touch began; ${awaitFile('go-on')}`);
  await until(async () => (await sh(ws, 'ls')).includes('began'));
  await rig.workspaces.initialize(ws.id, {
    backend: { type: 'local' },
    lifecycle: { pauseAfterIdleMs: 200, closeAfterIdleMs: 400 },
  });
  await sh(ws, 'sleep 1.5');
  expect((await ws.status()).state).toBe('ready');
  await sh(ws, 'touch go-on');
  expect((await call).state).toBe('success');
  await reaches(ws, 'closed');
});

test('a workspace idle for long is destroyed, even if no worker ran when its timer came due', async () => {
  const ws = await open({ pauseAfterIdleMs: 100, closeAfterIdleMs: 500, destroyAfterIdleMs: 1000 });
  await rig.restartWorkers();
  await reaches(ws, 'destroyed');
  expect((await rig.workspaces.gc({ dryRun: true })).orphans).toEqual([]);
});

test('a maximum age closes a busy workspace, and counts anew when it reopens', async () => {
  const ws = await open({ closeAtAgeMs: 4000 });
  for (const round of [1, 2]) {
    if (round === 2) await ws.resume();
    expect(await bash(ws, 'sleep 600')).toMatchObject({
      state: 'interrupted',
      metadata: { reason: 'cancelled' },
    });
    await reaches(ws, 'closed');
  }
});

test('a schedule collects garbage until it is removed', async () => {
  const ws = await open({});
  const child = Number(await sh(ws, 'sleep 600 & echo $!'));
  await rig.workspaces.scheduleGc(3_600_000);
  await rig.workspaces.scheduleGc(1000);
  await rig.handleOf(ws).terminate();
  await until(() => !isAlive(child));
  await rig.workspaces.scheduleGc(null);
  await expect(rig.temporal.schedule.getHandle(`dws-gc-${rig.taskQueue}`).describe()).rejects.toThrow(
    /not found|completed/,
  );
});
