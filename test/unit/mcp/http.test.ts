import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { useRig } from '../../support/rig.js';
import { until } from '../../support/until.js';
import { useMcp } from './fixture.js';

const f = useMcp();
const headers = { Authorization: { secret: 'TOKEN', prefix: 'Bearer ' } };
let site;

/** The SDK's server on loopback, with both transports. */
async function startSite() {
  const sessions = new Map();
  const seen = { hung: 0, cancelled: 0 };

  async function session(transport) {
    const server = new McpServer({ name: 'site', version: '1' });
    const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
    let count = 0;
    server.registerTool('count', {}, () => text(++count));
    server.registerTool('big', {}, () => text('m'.repeat(6 * 2 ** 20)));
    server.registerTool('hang', {}, ({ signal }) => {
      seen.hung++;
      return once(signal, 'abort').then(() => text(seen.cancelled++));
    });
    await server.connect(transport);
    return transport;
  }

  const listener = http.createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://site');
    const { authorization, 'mcp-session-id': id = searchParams.get('sessionId') } = request.headers;
    if (pathname === '/silent') return;
    if (authorization !== 'Bearer token-"marker"')
      return response.writeHead(401).end(`Who is ${authorization}?`);
    if (pathname === '/flood')
      return response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(Buffer.alloc(65 * 2 ** 20, 32));
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    if (pathname === '/post') return sessions.get(id).handlePostMessage(request, response);
    if (pathname !== '/mcp') {
      const transport = new SSEServerTransport('/post', response);
      sessions.set(transport.sessionId, transport);
      return session(transport);
    }
    const transport =
      sessions.get(id) ??
      (await session(
        new StreamableHTTPServerTransport({
          sessionIdGenerator: randomUUID,
          onsessioninitialized: (created) => void sessions.set(created, transport),
          onsessionclosed: (closed) => void sessions.delete(closed),
        }),
      ));
    return transport.handleRequest(request, response);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return { listener, sessions, seen, url: `http://127.0.0.1:${listener.address().port}` };
}

beforeEach(async () => (site = await startSite()));
afterEach(async () => {
  await f.mcp.close();
  site.listener.close().closeAllConnections();
});

const add = (path, options = {}) => f.add({ name: 'a', url: site.url + path, headers, ...options });

describe.each([
  ['streamable HTTP', '/mcp', {}],
  ['SSE, told by its path', '/sse?team=1', {}],
  ['SSE, told by transport', '/events', { transport: 'sse' }],
])('%s', (_, path, options) => {
  test('holds one session, carries 6 MiB, and passes a cancellation on', async () => {
    expect(await add(path, options)).toMatchObject({ state: 'connected', headers });
    expect([(await f.call('a__count')).text, (await f.call('a__count')).text]).toEqual(['1', '2']);
    expect((await f.call('a__big')).text.length).toBe(6 * 2 ** 20);
    expect(f.mcp.idle).toBe(true);

    const controller = new AbortController();
    const call = f.call('a__hang', {}, controller.signal);
    await until(() => site.seen.hung === 1);
    controller.abort();
    expect((await call).state).toBe('interrupted');
    await until(() => site.seen.cancelled === 1);
  });

  test('a restart of the server fails the call in flight, and the next call works', async () => {
    await add(path, options);
    const call = f.call('a__hang');
    await until(() => site.seen.hung === 1);
    site.sessions.clear();
    site.listener.closeAllConnections();
    expect((await call).state).toBe('error');
    expect((await f.call('a__count')).text).toBe('1');
    expect(site.seen.hung).toBe(1);
  });

  test('a refusal shows its status, and not the secret', async () => {
    const { state, error } = await add(path, { ...options, headers: { Authorization: { secret: 'TOKEN' } } });
    expect([state, error]).toEqual(['failed', expect.stringContaining('401')]);
    expect(error).not.toContain('marker');
  });

  test('a server that never answers fails at its connect timeout', async () => {
    const transport = path === '/mcp' ? 'http' : 'sse';
    expect((await add('/silent', { transport, connectTimeoutMs: 100 })).error).toContain('within 100 ms');
  });
});

test('an expired session is replaced without failing the call, and removal ends the new one', async () => {
  await add('/mcp');
  await f.call('a__count');
  site.sessions.clear();
  expect((await f.call('a__count')).text).toBe('1');
  expect(site.sessions.size).toBe(1);
  await f.mcp.remove('a');
  await until(() => site.sessions.size === 0);
});

test('an endless answer is refused', async () => {
  expect((await add('/flood')).error).toContain('over 64 MiB');
});

describe('in a local workspace', () => {
  const rig = useRig({ secrets: { TOKEN: 'token-"marker"' } });

  test('the bundled keeper speaks both transports, and the secret stays out of history', async () => {
    const ws = await rig.open();
    for (const name of ['mcp', 'sse']) {
      await ws.addMcp({ name, url: `${site.url}/${name}`, headers });
      expect((await ws.callTool(`mcp__${name}__count`)).text).toBe('1');
    }
    const history = JSON.stringify(await rig.handleOf(ws).fetchHistory());
    const payloads = [...history.matchAll(/"data":"([^"]*)"/g)].map(([, data]) => atob(data)).join();
    expect(payloads).toContain('Bearer');
    expect(payloads).not.toContain('marker');
  });
});
