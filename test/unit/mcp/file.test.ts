import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { fromEntry, toEntry } from '../../../keeper/mcp/entry.js';
import { McpFile } from '../../../keeper/mcp/file.js';
import { useMcp } from './fixture.js';

const f = useMcp();
const broken = (name) => ({ name, command: 'false' });
const names = async () => (await f.list()).map((server) => server.name);
const save = (content) => writeFileSync(f.path(), JSON.stringify(content, null, 2));

test('reads the file that AgentScope wrote, and writes the same for its server', async () => {
  const file = path.join(__dirname, '../../fixtures/agentscope-2.0.4/workdir/.mcp');
  const docs = { name: 'docs', url: 'http://127.0.0.1:9/mcp', headers: { 'X-Team': 'example' } };
  expect((await McpFile.read(file)).parse()).toEqual({ servers: [docs], warnings: [] });

  await (await McpFile.read(f.path())).with(docs).write(f.path());
  expect(f.read()).toBe(readFileSync(file, 'utf8').replace('30.0', '30'));
});

test('every option survives the file, in which all values are strings', () => {
  const shared = { enableTools: ['a'], disableTools: ['b'], executionTimeoutMs: 1001, connectTimeoutMs: 7 };
  const env = { PLAIN: '${HOME}', DSN: { secret: 'PASSWORD', prefix: 'db://u:', suffix: '@host' } };
  const headers = { Authorization: { secret: 'TOKEN', prefix: 'Bearer ' } };
  const stdio = { name: 'a', command: 'x', args: ['y'], env, cwd: 'sub', ...shared };
  const http = { name: 'b', url: 'https://example.com/x', headers, transport: 'sse', ...shared };
  for (const server of [stdio, http])
    expect(fromEntry(JSON.parse(JSON.stringify(toEntry(server))))).toEqual(server);
  expect(toEntry(http).mcp_config.headers).toEqual({ Authorization: 'Bearer ${secret:TOKEN}' });
});

test('defaults are saved only where there is no file, so a removed one stays removed', async () => {
  await f.start();
  expect(existsSync(f.path())).toBe(false);
  await f.start(broken('a'));
  expect(JSON.parse(f.read())).toEqual([toEntry(broken('a'))]);
  await f.mcp.remove('a');
  await f.mcp.close();
  await f.start(broken('a'));
  expect(await names()).toEqual([]);
});

test('unknown fields and invalid entries are kept, reported, and can be removed', async () => {
  const odd = { ...toEntry(broken('odd')), colour: 'green' };
  const invalid = [{ name: 'half' }, 7, toEntry({ name: 'odd', command: 'true' })];
  save([odd, ...invalid]);
  await f.add(broken('new'));
  expect(JSON.parse(f.read())).toEqual([odd, ...invalid, toEntry(broken('new'))]);
  expect(await names()).toEqual(['odd', 'new']);
  expect(f.mcp.inventory().warnings).toEqual([
    expect.stringMatching(/Entry 2 \("half"\).*mcp_config: is required/),
    expect.stringContaining('Entry 3'),
    expect.stringContaining('same name'),
  ]);
  await f.mcp.remove('half');
  expect(f.mcp.inventory().warnings).toHaveLength(2);
});

test('the version 2 form keeps its other scopes', async () => {
  const [own, other] = [toEntry(broken('own')), toEntry(broken('other'))];
  save({ version: 2, note: 'x', mcps: { '': { '': [own], s: [] }, agent: { s: [other] } } });
  await f.start(broken('default'));
  expect(await names()).toEqual(['own']);
  expect(f.mcp.inventory().warnings).toEqual([expect.stringContaining('kept, and not started')]);
  await f.mcp.remove('own');
  expect(JSON.parse(f.read())).toEqual({
    version: 2,
    note: 'x',
    mcps: { '': { '': [], s: [] }, agent: { s: [other] } },
  });
});

test.each(['utf8', 'utf16le'])('reads %s with a byte order mark and CRLF', async (encoding) => {
  const text = JSON.stringify([toEntry(broken('a'))], null, 2).replaceAll('\n', '\r\n');
  writeFileSync(f.path(), `\ufeff${text}\r\n`, encoding);
  expect(await names()).toEqual(['a']);
});

test.each([
  ['is empty', ''],
  ['is not valid JSON', '[{"name":'],
  ['holds neither', '{"version":3}'],
  ['is not UTF-8', '["\xfc"]'],
  ['is over the limit', ' '.repeat(2 ** 20 + 1)],
])('a file that %s is kept aside and reported, and the defaults apply', async (reason, content) => {
  writeFileSync(f.path(), content, 'latin1');
  await f.start(broken('default'));
  expect(await names()).toEqual(['default']);
  const aside = readdirSync(f.options.workdir).find((name) => name.startsWith('.mcp.corrupt-'));
  expect(readFileSync(f.path(aside), 'latin1')).toBe(content);
  expect(f.mcp.inventory().warnings).toEqual([expect.stringMatching(`${reason}.*${aside}`)]);
});

test('a directory in its place stops no workspace, and no server is added', async () => {
  mkdirSync(f.path());
  await f.start();
  expect(f.mcp.inventory().warnings).toEqual([expect.stringContaining('is a directory')]);
  await expect(f.add(broken('a'))).rejects.toThrow('is a directory');
  expect(await names()).toEqual([]);
});

test('servers outlive a file that is deleted while the workspace is open', async () => {
  await f.add(broken('a'));
  rmSync(f.path());
  f.takeOver();
  await f.add(broken('b'));
  expect(JSON.parse(f.read()).map((entry) => entry.name)).toEqual(['a', 'b']);
});

test('a server past a limit is refused, and the file is left alone', async () => {
  await expect(f.add({ ...broken('a'), args: ['m'.repeat(2 ** 20)] })).rejects.toMatchObject({
    code: 'too_large',
  });
  expect(existsSync(f.path())).toBe(false);
  save(Array.from({ length: 50 }, (_, i) => toEntry(broken(`s${i}`))));
  await expect(f.add(broken('a'))).rejects.toThrow('at most 50');
});
