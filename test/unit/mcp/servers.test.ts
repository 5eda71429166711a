import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { until } from '../../support/until.js';
import { isAlive, server, useMcp } from './fixture.js';

const f = useMcp();
const HANG = `fs.appendFileSync('started.log', 'x'), new Promise(() => {})`;
const ADD_TOOL = `tools.extra = () => text('new'), send({ method: 'notifications/tools/list_changed' }), 'added'`;

describe('configuration', () => {
  test('the same server again changes nothing, and another under its name is refused', async () => {
    await f.add(server('a'));
    await f.call('a__count');
    await f.add({ ...server('a'), env: {}, connectTimeoutMs: 30_000 });
    expect((await f.call('a__count')).text).toBe('2');
    await expect(f.add(server('a', 'loop'))).rejects.toMatchObject({ code: 'already_exists' });
    expect(JSON.parse(f.read())).toHaveLength(1);
  });

  test('servers added at once are all saved', async () => {
    await Promise.all(['a', 'b', 'c', 'a'].map((name) => f.add(server(name))));
    expect(JSON.parse(f.read()).map((entry) => entry.name)).toEqual(['a', 'b', 'c']);
  });

  test('removing an unknown server suggests the nearest', async () => {
    await f.add({ name: 'kitchen', command: 'false' });
    await expect(f.mcp.remove('kitchn')).rejects.toMatchObject({
      code: 'not_found',
      message: expect.stringContaining('did you mean "kitchen"'),
    });
  });

  test('a server gets the environment of the spec, then its own, and its cwd', async () => {
    mkdirSync(f.path('sub'));
    await f.add({ ...server('a'), cwd: 'sub', env: { OWN: 'it $(is) "text"' } });
    const { text } = await f.run('a', '[process.env.FROM_SPEC, process.env.OWN, process.cwd()]');
    expect(text).toBe(`spec,it $(is) "text",${f.path('sub')}`);
    expect((await f.add({ ...server('b'), cwd: 'absent' })).error).toContain('absent is not a directory');
  });

  test('a filtered tool is neither listed nor callable, and a misspelt filter is reported', async () => {
    await f.add({ ...server('a'), enableTools: ['count', 'pidd'] });
    await f.add({ ...server('b'), disableTools: ['pot.fill', 'reply', 'run'] });
    expect(await f.tools()).toEqual(['mcp__a__count', 'mcp__b__count', 'mcp__b__pid']);
    expect(await f.run('b', '1')).toMatchObject({ state: 'error', text: expect.stringContaining('no tool') });
    expect(f.mcp.inventory().warnings).toEqual([expect.stringContaining('did you mean "pid"')]);
  });

  test('a server without tools connects', async () => {
    expect(await f.add(server('a', 'no-tools'))).toMatchObject({ state: 'connected', tools: [] });
  });
});

describe('failures', () => {
  test('a crash fails the call in flight, which is not sent again, and the next call restarts the server', async () => {
    await f.add(server('a'));
    const { toolsDigest } = f.mcp.inventory();
    const crashed = await f.run(
      'a',
      `fs.appendFileSync('runs', 'x'), console.error('out of tea'), process.exit(3)`,
    );
    expect(crashed.state).toBe('error');
    expect(crashed.text).toMatch(/may or may not have taken effect.*code 3[^]*out of tea/);
    expect(await f.list()).toMatchObject([{ state: 'stopped', error: expect.stringContaining('code 3') }]);
    expect(f.mcp.inventory().toolsDigest).toBe(toolsDigest);

    expect((await f.call('a__count')).text).toBe('1');
    expect(f.read('runs')).toBe('x');
  });

  test('a timeout and a cancellation reach the server, which lives on', async () => {
    await f.add({ ...server('a'), executionTimeoutMs: 50 });
    expect(await f.run('a', 'new Promise(() => {})')).toMatchObject({
      state: 'interrupted',
      text: expect.stringContaining('executionTimeoutMs'),
      metadata: { reason: 'timeout' },
    });
    await until(() => f.read('cancelled.log').includes('timed out'));

    await f.add(server('b'));
    await f.call('b__count');
    const controller = new AbortController();
    const call = f.run('b', HANG, controller.signal);
    await until(() => existsSync(f.path('started.log')));
    controller.abort('changed my mind');
    expect(await call).toMatchObject({ state: 'interrupted', metadata: { reason: 'cancelled' } });
    await until(() => f.read('cancelled.log').includes('changed my mind'));
    expect((await f.call('b__count')).text).toBe('2');
  });

  test('a failed server is not started for each listing, but is for a call', async () => {
    const [node, script] = [process.execPath, ...server('a').args];
    await f.add({
      name: 'a',
      command: 'sh',
      args: ['-c', 'printf x >> starts; test -e ready && "$0" "$1"', node, script],
    });
    expect([await f.tools(), await f.tools()]).toEqual([[], []]);
    expect((await f.call('a__count')).text).toContain('not available. It exited with code 1');
    expect(f.read('starts')).toBe('xx');

    writeFileSync(f.path('ready'), '');
    expect((await f.call('a__count')).text).toBe('1');
    expect(await f.tools()).toHaveLength(5);
  });

  test('a silent server holds up neither opening, nor another server, nor its removal', async () => {
    await f.start({ ...server('silent', 'silent'), connectTimeoutMs: 600_000 }, server('a'));
    expect((await f.call('a__count')).text).toBe('1');
    expect(f.mcp.inventory().servers).toMatchObject([{ state: 'connecting' }, { state: 'connected' }]);
    await f.mcp.remove('silent');
    expect(await f.list()).toMatchObject([{ name: 'a' }]);
  });

  test('an endless message stops its server', async () => {
    await f.add(server('a'));
    const { state, text } = await f.run('a', `process.stdout.write('m'.repeat(65 * 2 ** 20))`);
    expect([state, text]).toEqual(['error', expect.stringContaining('over 64 MiB')]);
  });

  test('an error of the protocol, and input that is no object, are results', async () => {
    await f.add(server('a'));
    expect(await f.run('a', 'nonsense')).toMatchObject({
      state: 'error',
      text: expect.stringContaining('not defined'),
    });
    expect((await f.call('a__count', [])).text).toContain('must be an object');
  });
});

describe('processes', () => {
  test('closing ends a server, and a child that left its session and cleared its environment', async () => {
    await f.add(server('a', 'stubborn'));
    const spawn = `require('node:child_process').spawn('/bin/sleep', ['600'], { detached: true, env: {} }).pid`;
    const pids = [(await f.call('a__pid')).text, (await f.run('a', spawn)).text];
    const call = f.run('a', HANG);
    await until(() => existsSync(f.path('started.log')));
    expect([f.mcp.idle, ...pids.map(isAlive)]).toEqual([false, true, true]);

    await f.mcp.close();
    expect([f.mcp.idle, ...pids.map(isAlive)]).toEqual([true, false, false]);
    expect((await call).state).toBe('error');
    expect(JSON.parse(f.read())).toHaveLength(1);
  });

  test('a new keeper has the same tools before any call, and ends the orphans', async () => {
    const { command, args } = server('a', 'stubborn');
    await f.add({ name: 'a', command: 'env', args: ['-i', command, ...args] });
    const pid = (await f.call('a__pid')).text;
    await f.add({ name: 'b', command: 'false' });
    const { toolsDigest } = f.mcp.inventory();
    f.takeOver();
    expect(f.mcp.inventory()).toMatchObject({
      toolsDigest,
      servers: [{ state: 'stopped' }, { state: 'failed' }],
    });
    await until(() => !isAlive(pid));
    expect(await f.list()).toMatchObject([{ state: 'connected' }, { state: 'failed' }]);
  });

  test('reset drops the servers and the file', async () => {
    const empty = f.mcp.inventory();
    await f.add(server('a'));
    const pid = (await f.call('a__pid')).text;
    await f.mcp.reset();
    expect([isAlive(pid), existsSync(f.path()), await f.list(), f.mcp.inventory()]).toEqual([
      false,
      false,
      [],
      empty,
    ]);
  });
});

test('a change of tools is followed, and only that changes the digest', async () => {
  const digest = () => f.mcp.inventory().toolsDigest;
  const empty = digest();
  await f.add({ name: 'broken', command: 'false' });
  expect(digest()).toBe(empty);
  await f.add(server('a'));
  const five = digest();
  await f.run('a', ADD_TOOL);
  const six = digest();
  expect(new Set([empty, five, six]).size).toBe(3);
  expect((await f.call('a__extra')).text).toBe('new');
  await f.run('a', ADD_TOOL);
  expect(digest()).toBe(six);
});

test('results keep every kind of block', async () => {
  await f.add(server('a'));
  const resource = { uri: 'a://notes', text: 'hello' };
  const link = { type: 'resource_link', uri: 'a://more', name: 'more' };
  const content = [
    { type: 'text', text: 'oh', annotations: { priority: 1 } },
    { type: 'audio', data: 'aGk=', mimeType: 'audio/wav' },
    { type: 'resource', resource },
    { type: 'resource', resource: { uri: 'a://doc', blob: 'aGk=', mimeType: 'application/pdf' } },
    link,
  ];
  const data = (media_type, name) => ({
    type: 'data',
    source: { type: 'base64', data: 'aGk=', media_type },
    name,
  });
  const output = await f.call('a__reply', { content, isError: true });
  expect(output.state).toBe('error');
  expect(output.content).toEqual([
    { type: 'text', text: 'oh' },
    data('audio/wav', null),
    { type: 'text', text: JSON.stringify(resource) },
    data('application/pdf', 'a://doc'),
    { type: 'text', text: JSON.stringify(link) },
  ]);
  expect(await f.call('a__reply', { structuredContent: { n: 1 } })).toMatchObject({
    state: 'success',
    text: '{"n":1}',
    metadata: { structuredContent: { n: 1 } },
  });
});

describe('secrets', () => {
  const env = { TOKEN: { secret: 'TOKEN' } };

  test('one that is not granted is the error of its server', async () => {
    for (const secret of ['OTHER', 'constructor']) {
      const { error } = await f.add({ ...server(secret), env: { TOKEN: { secret } } });
      expect(error).toContain(`"${secret}" is not granted`);
    }
  });

  test('no value is in an error, a result, a listing or a file', async () => {
    const inPieces = 'printf "bad %.5s" "$TOKEN" >&2; sleep 0.1; echo "${TOKEN#?????}" >&2';
    expect((await f.add({ name: 'a', command: 'sh', args: ['-c', inPieces], env })).error).toMatch(
      /bad \*\*\*$/,
    );
    await f.add({ ...server('b'), env });
    expect((await f.run('b', 'JSON.stringify([process.env.TOKEN])')).text).toBe('["***"]');
    expect((await f.run('b', 'throw new Error(process.env.TOKEN)')).text).toMatch(/: \*\*\*$/);

    const { stateDir } = f.options;
    const stored = readdirSync(stateDir).map((name) => readFileSync(path.join(stateDir, name), 'utf8'));
    expect(JSON.stringify([await f.list(), f.mcp.inventory(), f.read(), stored])).not.toContain('marker');
  });
});
