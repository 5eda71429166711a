import { readFileSync } from 'node:fs';
import { bundleServer, fateOf, TEST_SERVER } from '../../support/mcp.js';
import { bash, sh } from '../../support/rig.js';
import { until } from '../../support/until.js';

const server = (name, ...quirks) => ({ name, command: 'node', args: ['server.cjs', ...quirks] });

export function mcp({ rig, open }) {
  let ws;
  const put = (file_path, content) => ws.callTool('Write', { file_path, content });
  const call = async (tool, input = {}, options = {}) =>
    (await ws.callTool(`mcp__${tool}`, input, options)).text;
  const toolsOf = async (name) =>
    (await ws.listTools()).filter((tool) => tool.name.startsWith(`mcp__${name}__`));

  beforeAll(async () => {
    ws = await open();
    await put('server.cjs', readFileSync(TEST_SERVER, 'utf8'));
    await ws.addMcp(server('good', 'noisy'));
  });

  test('lists every page of a noisy server, under names that model APIs accept', async () => {
    const tools = await toolsOf('good');
    expect(tools).toHaveLength(5);
    for (const { name } of tools) expect(name).toMatch(/^[\w-]{1,64}$/);
    expect(tools.filter((tool) => tool.readOnly)).toMatchObject([{ name: 'mcp__good__pid' }]);
  });

  test('a tool with a dot in its name gives a result of 6 MiB', async () => {
    const { name } = (await toolsOf('good')).find((tool) => tool.name.includes('pot_fill'));
    const { state, text } = await ws.callTool(name, { bytes: 6 * 2 ** 20 });
    expect([state, text.length]).toEqual(['success', 6 * 2 ** 20]);
  });

  test('a server that repeats its cursor is listed once', async () => {
    const { tools } = await ws.addMcp(server('looping', 'loop'));
    expect(tools).toEqual(['mcp__looping__count', 'mcp__looping__pid']);
    await ws.removeMcp('looping');
  });

  test('a server keeps its state when the worker is killed, and a call is not repeated', async () => {
    expect(await call('good__count', {}, { callId: 'first' })).toBe('1');
    await rig.restartWorkers('SIGKILL');
    expect(await call('good__count', {}, { callId: 'first' })).toBe('1');
    expect(await call('good__count')).toBe('2');
  });

  test('removing a server ends it, though it is behind a shell and ignores the end of its input', async () => {
    await ws.addMcp({ name: 'stubborn', command: 'sh', args: ['-c', 'node server.cjs stubborn; true'] });
    const pid = await call('stubborn__pid');
    expect(await sh(ws, fateOf(pid))).toBe('alive\n');
    await ws.removeMcp('stubborn');
    expect(await sh(ws, fateOf(pid))).toBe('gone\n');
    expect(await toolsOf('stubborn')).toEqual([]);
  });

  test('a new keeper ends the servers of the old one, and starts its own', async () => {
    await ws.addMcp(server('orphan', 'stubborn'));
    const pid = await call('orphan__pid');
    await bash(ws, `kill -9 $(ps -o ppid= -p $(ps -o ppid= -p ${pid}))`);
    expect(await call('orphan__count')).toBe('1');
    expect(await sh(ws, fateOf(pid))).toBe('gone\n');
    await ws.removeMcp('orphan');
  });

  test('a secret reaches its server, and neither .mcp nor a result', async () => {
    const env = { TOKEN: { secret: 'TEST_TOKEN' } };
    expect(await ws.addMcp({ ...server('private'), env })).toMatchObject({ state: 'connected', env });
    expect(await call('private__run', { code: 'process.env.TOKEN.toUpperCase()' })).toBe('TOKEN-MARKER');
    expect(await call('private__run', { code: 'process.env.TOKEN' })).toBe('***');
    expect(await sh(ws, 'cat .mcp')).not.toContain('token-marker');
    await ws.removeMcp('private');
  });

  test('runs the official servers', async () => {
    const { workdir } = await ws.status();
    const env = { MEMORY_FILE_PATH: `${workdir}/memory.jsonl` };
    await Promise.all(
      ['everything', 'memory'].map(async (name) => {
        await put(`servers/${name}/dist/index.mjs`, await bundleServer(name));
        await put(`servers/${name}/package.json`, '{ "version": "1.0.0" }');
        const added = await ws.addMcp({
          name,
          command: 'node',
          args: [`servers/${name}/dist/index.mjs`],
          env,
        });
        expect(added.error ?? added.state).toBe('connected');
      }),
    );
    expect(await call('everything__get-sum', { a: 2, b: 3 })).toContain('5');
    expect((await ws.callTool('mcp__everything__get-tiny-image')).content).toContainEqual(
      expect.objectContaining({
        source: expect.objectContaining({ type: 'base64', media_type: 'image/png' }),
      }),
    );

    const entities = [{ name: 'kettle', entityType: 'thing', observations: ['boils'] }];
    await call('memory__create_entities', { entities });
    const { metadata } = await ws.callTool('mcp__memory__read_graph');
    expect(metadata.structuredContent).toMatchObject({ entities });
    await Promise.all([ws.removeMcp('everything'), ws.removeMcp('memory')]);
  });

  test('poor servers show their errors after reopening, hurt no other, and can be removed', async () => {
    await ws.addMcp({ name: 'missing', command: 'no-such-command' });
    await ws.addMcp({ ...server('silent', 'silent'), connectTimeoutMs: 300 });
    expect(rig.warnings).toContainEqual(expect.stringContaining('"missing" is saved, but does not work'));
    await ws.close();
    await ws.resume();

    expect(await call('good__count')).toBe('1');
    expect(await ws.listMcps()).toMatchObject([
      { name: 'good', state: 'connected' },
      { name: 'missing', state: 'failed', error: expect.stringContaining('"no-such-command" was not found') },
      { name: 'silent', state: 'failed', error: expect.stringContaining('connectTimeoutMs') },
    ]);
    await Promise.all([ws.removeMcp('missing'), ws.removeMcp('silent')]);
    expect(JSON.parse(await sh(ws, 'cat .mcp'))).toMatchObject([{ name: 'good' }]);
  });

  test('a corrupt .mcp is kept aside, and an operator can add a server by signal', async () => {
    await sh(ws, `printf '[{"na' > .mcp`);
    await ws.close();
    await ws.resume();
    expect(await ws.listMcps()).toEqual([]);
    expect(await sh(ws, 'cat .mcp.corrupt-*')).toBe('[{"na');

    await rig.handleOf(ws).signal('addMcp', server('signalled'));
    await until(async () => (await toolsOf('signalled')).length === 5);
  });
}
