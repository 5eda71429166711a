// Records what this version stores, for `released.test.ts` to open with every later one. Run it at each release, with Docker.
import { createWriteStream, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { gzipSync, createGzip } from 'node:zlib';
import { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { packDirectory } from '../../archive/index.js';
import { version } from '../../package.json';
import { dockerImage } from '../support/docker.js';
import { runs, useModelServer } from '../support/model-server.js';
import { awaitFile, bash, Rig, sh } from '../support/rig.js';
import { until } from '../support/until.js';

const folder = path.join(__dirname, '../fixtures/released', version);
const models = useModelServer();
/** Stack traces name the recording machine's paths, and identities its name. Neither plays a part in replay. */
function withoutMachine(key, value) {
  if (key === 'stackTrace') return undefined;
  return typeof value === 'string' ? value.replace(`@${hostname()}`, '@host-a') : value;
}
const rig = new Rig();
const local = { backend: { type: 'local' } };

beforeAll(async () => {
  mkdirSync(path.join(folder, 'histories'), { recursive: true });
  await rig.start({ worker: { hostId: 'host-a', env: models.env } });
  rig.workspaces = await rig.connect({
    client: new Client({ connection: rig.temporal.connection, identity: 'client' }),
  });
});
afterAll(() => rig.stop());

test('a stored workspace', async () => {
  const ws = await rig.open(local);
  const result = await bash(ws, 'echo $RANDOM | tee note; exit 3', { callId: 'finished' });
  await ws.writeFile('skills/tea/SKILL.md', '---\nname: tea\ndescription: Brews tea\n---\n');
  await ws.addMcp({ name: 'docs', command: 'no-such-program', env: { KEY: { secret: 'TEST_TOKEN' } } });
  const snapshot = await ws.snapshot();
  const { model } = models.script([runs('echo hi'), { text: 'Done.' }]);
  const task = await ws.runTask({ id: 'chat', prompt: 'Say hi.', model });
  await task.result();
  const conversation = { workspaceId: ws.id, transcript: await task.transcript() };
  const ended = await (await ws.spawn('echo out; echo err >&2; exit 4', { id: 'ended' })).wait();
  // A close would forget the process, and so would an opening in another generation.
  await ws.pause();
  const { sandbox } = await ws.status();
  const journal = readFileSync(path.join(rig.home, 'local', sandbox, 'state/journal.jsonl'), 'utf8');
  const heads = journal
    .trim()
    .split('\n')
    .flatMap((line) => JSON.parse(line).head ?? []);
  const { generation } = heads.at(-1);

  const exclude = (file) => file.startsWith('local/') && !file.startsWith(`local/${sandbox}`);
  await pipeline(
    packDirectory(rig.home, { exclude }),
    createGzip(),
    createWriteStream(path.join(folder, 'home.tar.gz')),
  );
  writeFileSync(
    path.join(folder, 'home.json'),
    JSON.stringify(
      { sandbox, generation, text: result.text, snapshot, conversation, processes: [ended] },
      null,
      2,
    ),
  );
});

test('calls of every kind, across a rollover and a killed worker', async () => {
  const ws = await rig.open({ ...local, limits: { historyEvents: 60 } });
  const long = bash(ws, `echo one; ${awaitFile('go')}; echo two`, { onOutput() {} });
  const doomed = bash(ws, 'sleep 600', { callId: 'doomed' });
  for (let n = 0; n < 16; n++) await ws.writeFile(`f${n}`, 'x');
  await rig.restartWorkers();
  await ws.writeFile('go', 'x'.repeat(200_000));
  await ws.cancelCall('doomed');
  expect([(await long).state, (await doomed).state]).toEqual(['success', 'interrupted']);
});

test('the whole lifecycle', async () => {
  const ws = await rig.open({
    ...local,
    lifecycle: { pauseAfterIdleMs: 300, stopAfterIdleMs: 600, snapshotOnPause: true, onLost: 'rebuild' },
  });
  await until(async () => (await ws.status()).state === 'paused');
  await sh(ws, 'rm -r "$PWD"');
  expect((await bash(ws, 'true')).state).toBe('interrupted');
  await ws.restore(await ws.snapshot());
  await ws.moveTo({ type: 'local', workdir: rig.newDir() });
  await ws.fork(rig.newId());
  await ws.close();
  await ws.resume();
  await ws.destroy();
  await rig.workspaces.gc();
});

test('calls without a gateway, processes and files', async () => {
  const { id } = await rig.open(local);
  const ws = (await rig.connect({ gateway: false })).get(id);
  expect((await bash(ws, 'echo one; sleep 1; echo two', { onOutput() {} })).text).toContain('two');
  await ws.exec(['cat'], { stdin: 'text' });
  const sleeper = await ws.spawn('sleep 600', { keepAwake: true });
  await ws.makeDir('a');
  await ws.move('a', 'b');
  await ws.remove('b');
  await sleeper.kill();
  await sleeper.remove();
});

test('points, a rewind and a fork, also of a conversation', async () => {
  const ws = await rig.open({ ...local, lifecycle: { snapshotEveryCall: true } });
  for (const callId of ['one', 'two']) await bash(ws, `touch ${callId}`, { callId });
  await ws.rewind({ before: 'two' });
  expect((await ws.diff({ before: 'one' })).files).toHaveLength(1);
  await ws.fork(rig.newId(), { at: { after: 'one' } });

  const { model } = models.script([runs('touch three'), { text: 'Done.' }, { text: 'Again.' }]);
  const task = await ws.runTask({ prompt: 'Make a file.', model });
  await task.result();
  await task.send('Once more.');
  expect(await task.result()).toMatchObject({ text: 'Again.' });
  await task.rewind({ before: 1 });
});

test('a pool, and an egress policy', async () => {
  const backend = { type: 'docker', baseImage: dockerImage };
  await rig.workspaces.keepWarm({ backend }, 1);
  await (await rig.open({ backend })).destroy();
  await rig.workspaces.keepWarm({ backend }, 0);

  const ws = await rig.open({ backend, egress: { allow: [] } });
  await ws.exec(['node', '-e', "fetch('http://refused.test/')"]);
  await until(async () => (await ws.status()).refusals.length > 0);
  await ws.destroy();
});

test('a host that goes down and comes back', async () => {
  const ws = await rig.open(local);
  await rig.workers[0].kill();
  const other = await rig.startWorker({ hostId: 'host-b', home: path.join(rig.root, 'home-b') });
  const call = sh(ws, 'true');
  const watches = () => rig.temporal.workflow.count("WorkflowType = 'dwsHostWatch'");
  await until(async () => (await watches()).count > 0, 150_000);
  await rig.startWorker();
  await call;
  await other.kill('SIGTERM');
}, 180_000);

test('approvals', async () => {
  const ws = await rig.open({ ...local, permissions: { approvalTimeoutMs: 1500 } });
  const states = [];
  for (const answer of ['approve', 'deny', undefined]) {
    const onApproval = ({ callId }) => answer && ws[answer](callId, { by: 'on-call' });
    states.push((await bash(ws, 'touch x', { onApproval })).state);
  }
  expect(states).toEqual(['success', 'denied', 'denied']);
});

test('a task, and a batch', async () => {
  const ws = await rig.open(local);
  const { model } = models.script([runs('echo hi'), { text: 'Done.' }]);
  expect(await (await ws.runTask({ prompt: 'Say hi.', model })).result()).toMatchObject({ text: 'Done.' });

  const tasks = [
    { id: 'passes', command: 'touch made', verify: 'test -e made' },
    { id: 'fails', command: 'exit 1' },
    { id: 'asks', prompt: 'Say hi.' },
  ];
  const options = { spec: local, model: models.script([{ text: 'Hi.' }]).model, maxAttempts: 2 };
  await (await rig.workspaces.runBatch('recorded', tasks, options)).wait();
});

test('the histories of all that', async () => {
  // The list lags behind, and the batch's workflow is among the last to be started.
  await until(async () => (await rig.temporal.workflow.count("WorkflowType = 'dwsBatch'")).count > 0);
  let count = 0;
  for await (const { type, workflowId, runId } of rig.temporal.workflow.list()) {
    const history = await rig.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    const file = path.join(folder, 'histories', `${type}-${++count}.json.gz`);
    writeFileSync(
      file,
      gzipSync(JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history), withoutMachine) })),
    );
  }
  expect(count).toBeGreaterThan(5);
});
