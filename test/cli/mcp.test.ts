import { cliOf } from '../support/cli.js';
import { TEST_SERVER } from '../support/mcp.js';
import { useRig } from '../support/rig.js';

const rig = useRig();
let dws, ws;
beforeAll(async () => ([dws, ws] = [cliOf(rig), await rig.open()]));

test('adds a server by flags, lists it and removes it', async () => {
  const flags = ['-e', 'TOKEN=${TEST_TOKEN}', '--disable-tool', 'run', '--timeout', '2m'];
  const added = await dws(['mcp', 'add', ws.id, 'a', ...flags, '--', 'node', TEST_SERVER, '--json', '']);
  expect(added).toEqual({ code: 0, stdout: '', stderr: 'Added "a", with 4 tools.\n' });
  expect(await dws.json(['mcp', 'list', ws.id])).toMatchObject([
    {
      args: [TEST_SERVER, '--json', ''],
      env: { TOKEN: { secret: 'TEST_TOKEN' } },
      executionTimeoutMs: 120_000,
    },
  ]);
  expect((await dws(['mcp', 'remove', ws.id, 'a'])).code).toBe(0);
  expect(await ws.listMcps()).toEqual([]);
});

test('adds all the servers of a file, and fails if one does not work', async () => {
  const mcpServers = { bad: { command: 'false' }, good: { command: 'node', args: [TEST_SERVER] } };
  const added = await dws(['mcp', 'add', ws.id, '--file', '-'], { input: JSON.stringify({ mcpServers }) });
  expect(added).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/"bad" is saved, but[^]*Added "good"/),
  });
  expect((await dws(['mcp', 'list', ws.id])).stdout).toMatch(
    /^bad +failed +0 +false +It exited.*\ngood +connected +5/m,
  );
});

test('a server with neither a command nor a URL is a mistake of usage', async () => {
  expect(await dws(['mcp', 'add', ws.id, 'a'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--url'),
  });
});

test('a file that is missing is named in plain words', async () => {
  expect(await dws(['mcp', 'add', ws.id, '--file', 'absent.json'])).toMatchObject({
    code: 1,
    stderr: 'dws: Cannot read absent.json: there is no such file.\n',
  });
});
