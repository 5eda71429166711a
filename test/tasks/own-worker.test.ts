import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { runs, useModelServer } from '../support/model-server.js';
import { Rig } from '../support/rig.js';
import { skillText, writeTree } from '../support/skills.js';
import { until } from '../support/until.js';

const models = useModelServer();
const rig = new Rig();
const offloadFile = path.join(rig.root, 'offloaded');

beforeAll(() => {
  const providers = { lab: { baseUrl: `${models.url}/lab/v1`, apiKeyVariable: 'LAB_KEY' } };
  const env = { ...models.env, LAB_KEY: 'lab-key-marker' };
  return rig.start({
    worker: { main: path.join(__dirname, 'own-worker.cjs'), offloadFile, models: providers, env },
  });
});
afterAll(() => rig.stop());

const start = (type, ...args) =>
  rig.temporal.workflow.start(type, { workflowId: randomUUID(), taskQueue: `own-${rig.taskQueue}`, args });
const drive = async (id, ...requests) => (await start('drive', id, rig.taskQueue, requests)).result();
const local = { backend: { type: 'local' } };

test("a user's workflow drives a workspace, and errors keep their codes", async () => {
  const results = await drive(
    rig.newId(),
    ['listTools'],
    ['initialize', local],
    ['writeFile', 'a', 'hi'],
    ['snapshot', { name: 'first' }],
    ['callTool', 'Bash', { command: 'cat a; rm a; exit 3' }],
    ['readFile', 'a'],
    ['restore', 'first'],
    ['readFile', 'a'],
    ['close'],
    ['listTools'],
  );
  expect(results).toMatchObject([
    'not_initialized',
    null,
    null,
    { id: 'first' },
    { text: expect.stringContaining('hi'), metadata: { exitCode: 3 } },
    'not_found',
    null,
    [104, 105],
    null,
    'closed',
  ]);
});

test('a workflow gets skills only from directories that the worker allows', async () => {
  const files = { 'SKILL.md': skillText('tea') };
  const seededFrom = (directory) =>
    drive(
      rig.newId(),
      ['initialize', { ...local, skillPaths: [writeTree(directory, files)] }],
      ['listSkills'],
    );
  expect((await seededFrom(path.join(rig.root, 'elsewhere')))[0]).toBe('not_allowed');
  expect((await seededFrom(rig.newDir()))[1]).toMatchObject([{ name: 'tea' }]);
});

test('a result too large for history is cut short, and a client gets all of it', async () => {
  const workdir = rig.newDir();
  const workspace = await rig.open({ backend: { type: 'local', workdir } });
  const file_path = path.join(workdir, 'big.png');
  writeFileSync(file_path, Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), Buffer.alloc(2_500_000)]));
  const [result, file] = await drive(
    workspace.id,
    ['callTool', 'Read', { file_path }],
    ['readFile', file_path],
  );
  expect(result).toMatchObject({ state: 'success', metadata: { truncated: true } });
  expect(file).toBe('too_large');
  expect(JSON.stringify(await workspace.attachCall(result.callId)).length).toBeGreaterThan(3_000_000);
});

test('cancelling the workflow cancels its call', async () => {
  const workdir = rig.newDir();
  const workspace = await rig.open({ backend: { type: 'local', workdir } });
  const call = ['callTool', 'Bash', { command: 'touch began; sleep 600' }, { callId: 'slow' }];
  const handle = await start('drive', workspace.id, rig.taskQueue, [call]);
  await until(() => existsSync(path.join(workdir, 'began')));
  await handle.cancel();
  await expect(handle.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
  expect((await workspace.attachCall('slow')).metadata.reason).toBe('cancelled');
});

test("a task runs as a child workflow, with the worker's own provider and offloader", async () => {
  const { id: workspaceId } = await rig.open();
  const { model, requests } = models.script([runs('seq 1000'), { text: 'Done.' }], 'lab');
  const task = { workspaceId, id: 'child', prompt: 'Count.', model, toolResultTokens: 50 };
  expect(await (await start('delegate', rig.taskQueue, task)).result()).toMatchObject({
    status: 'succeeded',
  });
  expect(requests[1].headers.authorization).toBe('Bearer lab-key-marker');
  expect(requests[1].text).toContain('The rest is in the-archive');
  expect(readFileSync(offloadFile, 'utf8')).toMatch(/^\["child".*999/);
});

test('the example runs, and its process ends by itself', async () => {
  const env = { ...process.env, ...rig.env, DWS_TASK_QUEUE: `example-${rig.taskQueue}` };
  const main = path.join(__dirname, '../../examples/own-workflow/main.js');
  const { stdout } = await promisify(execFile)(process.execPath, [main], { env });
  expect(stdout).toContain('6 times 7 is 42');
});
