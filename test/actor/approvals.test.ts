import { rmSync } from 'node:fs';
import path from 'node:path';
import { cliOf } from '../support/cli.js';
import { bash, sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });
const open = (permissions, rest = {}) => rig.open({ backend: { type: 'local' }, permissions, ...rest });
const asked = (ws) => until(async () => (await ws.listApprovals())[0]);

test('a denied call never starts, and a repeat gets the same answer', async () => {
  const ws = await open({ mode: 'bypass', rules: [{ tool: 'Bash', pattern: 'touch:*', behavior: 'deny' }] });
  const send = () => bash(ws, 'true && touch x', { callId: 'no' });
  const first = await send();
  expect(first).toMatchObject({ state: 'denied', text: expect.stringContaining('touch:*') });
  await rig.workspaces.initialize(ws.id, { backend: { type: 'local' } });
  expect(await send()).toEqual(first);
  expect(await sh(ws, 'ls')).toBe('');
  expect(await ws.listCalls()).toContainEqual(expect.objectContaining({ callId: 'no', state: 'denied' }));
});

test('an ask waits through a pause, a rollover and a killed worker, and then runs once', async () => {
  const ws = await open({}, { lifecycle: { pauseAfterIdleMs: 300 }, limits: { historyEvents: 20 } });
  const heard = [];
  const send = () =>
    bash(ws, 'echo hit >> tally', { callId: 'risky', onApproval: (approval) => void heard.push(approval) });
  const call = send();
  const approval = await asked(ws);
  expect(approval).toMatchObject({ callId: 'risky', tool: 'Bash', input: { command: 'echo hit >> tally' } });

  const { runId } = await rig.handleOf(ws).describe();
  await until(async () => (await sh(ws, 'ls')) === '' && (await rig.handleOf(ws).describe()).runId !== runId);
  await until(async () => (await ws.status()).state === 'paused');
  await rig.restartWorkers();
  await ws.approve('risky', { by: 'on-call', reason: 'It is only a tally.' });

  expect((await call).state).toBe('success');
  expect((await send()).state).toBe('success');
  expect(heard).toEqual([approval]);
  expect(await sh(ws, 'cat tally')).toBe('hit\n');
  expect((await ws.status()).decisions).toMatchObject([
    { callId: 'risky', approved: true, by: 'on-call', reason: 'It is only a tally.' },
  ]);
  await ws.approve('risky');
  await expect(ws.deny('risky')).rejects.toMatchObject({ code: 'call_conflict' });
  await expect(ws.approve('other')).rejects.toMatchObject({ code: 'not_found' });
});

test('an answer may add a rule, and may come from the CLI, a signal or the callback', async () => {
  const ws = await open({});
  const first = bash(ws, 'touch a');
  const { callId } = await asked(ws);
  const approve = (pattern) => cliOf(rig)(['approve', ws.id, callId, '--rule', pattern]);
  expect(await approve('touch:*')).toMatchObject({ code: 0 });
  await first;
  expect(await approve('rm:*')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no rule was added'),
  });
  await sh(ws, 'touch b');

  const removal = bash(ws, 'rm a');
  await rig
    .handleOf(ws)
    .signal('deny', { callId: (await asked(ws)).callId, by: 'night shift', reason: 'We need a.' });
  expect(await removal).toMatchObject({ state: 'denied', text: 'Denied by night shift. We need a.' });

  let streamed = '';
  await bash(ws, 'rm -v b', { onApproval: () => true, onOutput: (text) => (streamed += text) });
  expect(streamed).toContain('removed');
  expect(await sh(ws, 'ls')).toBe('a\n');
});

test('a deadline denies', async () => {
  const ws = await open({ approvalTimeoutMs: 200 });
  expect(await bash(ws, 'touch x')).toMatchObject({
    state: 'denied',
    text: expect.stringContaining('in time'),
  });
});

test('twelve waiting calls hold up no answer, and cancel and close end them unstarted', async () => {
  const ws = await open({});
  const calls = Array.from({ length: 12 }, (_, n) => bash(ws, `touch ${n}`, { callId: `call-${n}` }));
  await until(async () => (await ws.listApprovals()).length === 12);
  await ws.approve('call-11');
  expect((await calls.pop()).state).toBe('success');
  await ws.cancelCall('call-0');
  await ws.close();
  expect((await Promise.all(calls)).map(({ state }) => state)).toEqual(Array(11).fill('interrupted'));
  await ws.resume();
  expect(await sh(ws, 'ls')).toBe('11\n');
});

test('a path is judged by where it really leads', async () => {
  const ws = await rig.open();
  await sh(ws, 'mkdir secrets; ln -s secrets notes');
  const permissions = {
    mode: 'accept_edits',
    rules: [{ tool: 'Write', pattern: 'secrets/**', behavior: 'deny' }],
  };
  await rig.workspaces.initialize(ws.id, { backend: { type: 'local' }, permissions });
  const write = async (file_path) => (await ws.callTool('Write', { file_path, content: '' })).state;
  expect([await write('notes/key'), await write('other/key')]).toEqual(['denied', 'success']);
});

test('a large input waits outside the blobs that are swept', async () => {
  const ws = await open({});
  const call = ws.callTool('Write', { file_path: 'big', content: 'x'.repeat(500_000) }, { callId: 'big' });
  expect((await asked(ws)).input).toMatch(/characters in all/);
  rmSync(path.join(rig.home, 'blobs', 'calls'), { recursive: true });
  await ws.approve('big');
  expect((await call).state).toBe('success');
});

test('an MCP tool asks unless its server says that it only reads', async () => {
  const ws = await open({});
  const bundle = require.resolve('@modelcontextprotocol/server-memory/dist/index.js');
  await ws.addMcp({
    name: 'memory',
    command: process.execPath,
    args: [bundle],
    env: { MEMORY_FILE_PATH: path.join(rig.newDir(), 'graph') },
  });
  const call = async (tool, input) =>
    (await ws.callTool(`mcp__memory__${tool}`, input, { onApproval: () => false })).state;
  expect([await call('read_graph', {}), await call('create_entities', { entities: [] })]).toEqual([
    'success',
    'denied',
  ]);
});
