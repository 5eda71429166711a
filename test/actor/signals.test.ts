import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { awaitFile, bash, sh, useRig } from '../support/rig.js';
import { isAlive } from '../support/processes.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });
let shared;
const reaches = (ws, state) => until(async () => (await ws.status()).state === state);
const skill = (name) => `---\nname: ${name}\ndescription: A skill\n---\nBody`;

function skillOnHost(name) {
  const directory = path.join(rig.newDir(), name);
  mkdirSync(directory);
  writeFileSync(path.join(directory, 'SKILL.md'), skill(name));
  return directory;
}

test('signals alone drive a workspace through its life', async () => {
  const ws = rig.workspaces.get(rig.newId());
  const handle = await rig.temporal.workflow.signalWithStart('dwsWorkspace', {
    workflowId: `workspace:${ws.id}`,
    taskQueue: rig.taskQueue,
    signal: 'initialize',
    signalArgs: [{ backend: { type: 'local' }, skillPaths: [skillOnHost('seeded')] }],
  });
  await reaches(ws, 'ready');
  await handle.signal('addSkill', { files: { 'SKILL.md': skill('inline') } });
  await handle.signal('addSkill', { path: skillOnHost('hosted') });
  await until(async () => (await ws.status()).skills.toSorted().join() === 'hosted,inline,seeded');
  await handle.signal('snapshot');
  await until(async () => (await ws.listSnapshots()).length === 1);

  for (const [signal, state] of Object.entries({
    pause: 'paused',
    close: 'closed',
    resume: 'ready',
    destroy: 'destroyed',
  })) {
    await handle.signal(signal);
    await reaches(ws, state);
  }
  expect(await handle.result()).toMatchObject({ state: 'destroyed', snapshots: [] });
});

test.each([
  ['initialize', { backend: { type: 'local', workdir: 'relative' } }, /absolute/],
  ['initialize', 'not a spec', /Invalid workspace spec/],
  ['pause', { force: true }, /unknown option "force"/],
  ['cancelCall', 'no-such-call', /no call "no-such-call"/],
  ['cancelCall', [1], /call id/],
  ['restore', null, /no snapshot/],
  ['addSkill', { path: '/etc' }, /outside the worker's directories/],
  ['addMcp', { name: 'x' }, /command/],
  ['resune', null, /did you mean "resume"/],
])('a bad %s signal shows in status, and wedges nothing', async (signal, payload, message) => {
  const ws = await (shared ??= rig.open());
  await rig.handleOf(ws).signal(signal, payload);
  await until(async () => message.test((await ws.status()).lastError?.message));
  expect(await sh(ws, 'echo alive')).toBe('alive\n');
});

test('a repeated lifecycle request does nothing, and its id cannot be used for another', async () => {
  const ws = await rig.open();
  await ws.pause({ callId: 'step-1' });
  await ws.resume();
  await ws.pause({ callId: 'step-1' });
  expect((await ws.status()).state).toBe('ready');
  await expect(ws.close({ callId: 'step-1' })).rejects.toMatchObject({ code: 'call_conflict' });
});

test('cancelling the workflow kills its commands and releases the sandbox', async () => {
  const ws = await rig.open();
  const call = bash(ws, `echo $$ > pid; ${awaitFile('never')}`);
  const pid = await until(async () => Number(await sh(ws, 'cat pid')));
  await rig.handleOf(ws).cancel();
  expect(await call).toMatchObject({ state: 'interrupted', metadata: { reason: 'cancelled' } });
  await expect(rig.handleOf(ws).result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
  await until(() => !isAlive(pid));
  expect((await rig.workspaces.gc({ dryRun: true })).orphans).toMatchObject([
    { workspaceId: ws.id, action: 'kept' },
  ]);
});
