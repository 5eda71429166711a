import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { limits } from '../protocol/limits.js';
import { freePort } from '../workers/dev-server.js';
import { parseWorkerOptions } from '../workers/options.js';
import { cliOf } from './support/cli.js';
import { openWebSocket, roundTrip, startServer } from './support/ports.js';
import { sh, useRig } from './support/rig.js';
import { until } from './support/until.js';

const backend = { type: 'local' };

/** Unlike `fetch`, it sends any header, and follows no redirect. */
async function get(url, headers = {}) {
  const [response] = await once(http.get(url, { headers, agent: false }), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

async function serving(rig, spec = {}, options = {}) {
  const ws = await rig.open({ backend, ...spec });
  const ports = await startServer(ws);
  return { ws, ...ports, url: await ws.portUrl(ports.web, options) };
}

describe('on one machine', () => {
  const rig = useRig();
  let ws, web, echo, url;
  beforeAll(async () => ({ ws, web, echo, url } = await serving(rig)));

  test('waitForPort waits for a server, and without one each way in says so', async () => {
    const port = await freePort();
    const refusal = (words) => ({ code: 'not_found', message: expect.stringContaining(words) });
    await expect(ws.waitForPort(port, { timeoutMs: 100 })).rejects.toMatchObject(refusal('timeoutMs'));
    await expect(ws.connectPort(port)).rejects.toMatchObject(refusal(`port ${port}`));
    expect(await get(await ws.portUrl(port))).toMatchObject({
      status: 502,
      body: `Nothing listens on port ${port}.\n`,
    });
    await expect(ws.waitForPort(port, { signal: AbortSignal.abort() })).rejects.toMatchObject({
      code: 'interrupted',
    });

    const waiting = ws.waitForPort(port);
    await sh(ws, `node -e 'net.createServer().listen(${port})' > /dev/null 2>&1 &`);
    await waiting;
  });

  test('bad input is refused', async () => {
    for (const attempt of [
      () => ws.waitForPort(0),
      () => ws.connectPort('3000'),
      () => ws.portUrl(70_000),
      () => ws.portUrl(web, { expiresInMs: limits.portUrlMs + 1 }),
      () => ws.portUrl(web, { expires: 1 }),
    ])
      await expect(attempt()).rejects.toMatchObject({ code: 'invalid_input' });
  });

  test('a URL has a port of its own, and opens nothing without its own token', async () => {
    const [own, other] = [new URL(url), new URL(await ws.portUrl(web))];
    expect(other.port).not.toBe(own.port);
    const forged = own.pathname.replace(/.\/$/, (end) => (end === '0/' ? '1/' : '0/'));
    for (const path of ['/', '/page', forged, other.pathname])
      expect((await get(own.origin + path)).status).toBe(403);
    await expect(openWebSocket(own.origin)).rejects.toThrow('403');
    await expect(openWebSocket(`${url}refused`)).rejects.toThrow('401');
  });

  test('the server sees a visitor of localhost, and neither the token nor the cookies of 127.0.0.1', async () => {
    const { port, pathname } = new URL(url);
    const moved = await get(`${url}a?b`, { 'sec-fetch-mode': 'navigate', 'sec-fetch-site': 'none' });
    const host = `${pathname.slice(1, -1)}.localhost:${port}`;
    expect(moved).toMatchObject({ status: 307, headers: { location: `http://${host}/a?b` } });

    const headers = { host, origin: `http://${host}`, referer: `http://${host}/from`, cookie: 'own=1' };
    const inside = `localhost:${web}`;
    expect(JSON.parse((await get(`http://127.0.0.1:${port}/a?b`, headers)).body)).toEqual({
      method: 'GET',
      url: '/a?b',
      headers: {
        host: inside,
        origin: `http://${inside}`,
        referer: `http://${inside}/from`,
        cookie: 'own=1',
        connection: 'keep-alive',
      },
    });
    const foreign = await get(url, { origin: 'http://other.example', cookie: 'shared=1' });
    expect(JSON.parse(foreign.body).headers).toEqual({
      host: inside,
      origin: 'http://other.example',
      connection: 'keep-alive',
    });
  });

  test("a response's redirects and cookies stay with the URL", async () => {
    const respond = async (headers) =>
      (await get(`${url}respond?${new URLSearchParams({ status: '302', headers: JSON.stringify(headers) })}`))
        .headers;
    for (const location of ['/next', `http://localhost:${web}/next`])
      expect((await respond({ location })).location).toBe(`${url}next`);
    for (const location of ['next', '//other.example/', 'https://other.example/'])
      expect((await respond({ location })).location).toBe(location);
    expect((await respond({ 'set-cookie': 'a=1; Domain=localhost; Path=/' }))['set-cookie']).toEqual([
      'a=1; Path=/',
    ]);
  });

  test('a server that answers wrongly gives 502, and harms no later request', async () => {
    expect((await get(`${url}hang-up`)).status).toBe(502);
    const switching = { status: '101', headers: JSON.stringify({ connection: 'upgrade', upgrade: 'other' }) };
    expect((await get(`${url}respond?${new URLSearchParams(switching)}`)).status).toBe(502);
    expect((await get(url)).status).toBe(200);
  });

  test('a status that does not exist, or an upgrade that is sent too early, ends only its connection', async () => {
    await expect(get(`${url}bad-status`)).rejects.toMatchObject({ code: 'ECONNRESET' });
    const { port, pathname } = new URL(url);
    const head = `GET ${pathname} HTTP/1.1\r\nHost: 127.0.0.1\r\n`;
    const socket = net.connect(Number(port), '127.0.0.1');
    socket.write(`${head}\r\n${head}Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n`);
    expect(await text(socket)).toBe('');
    expect((await get(url)).status).toBe(200);
  });

  test('a reader that stalls stops the server from sending, and holds up nothing else', async () => {
    const [response] = await once(http.get(`${url}endless`), 'response');
    let before = -1;
    const poured = await until(async () => {
      await sh(ws, 'true');
      const { poured } = JSON.parse((await get(`${url}state`)).body);
      return poured === before ? poured : void (before = poured);
    });
    expect(poured).toBeLessThan(64_000_000);
    response.destroy();
  });

  test('there is a limit on connections, at which calls still work', async () => {
    const { ws, web, url } = await serving(rig);
    const sockets = await Promise.all(
      Array.from({ length: limits.portConnections }, () => ws.connectPort(web)),
    );
    await expect(ws.connectPort(web)).rejects.toMatchObject({
      code: 'too_large',
      message: expect.stringContaining('128 connections'),
    });
    expect(await get(url)).toMatchObject({ status: 503, body: expect.stringContaining('limit') });
    expect(await sh(ws, 'echo fine')).toBe('fine\n');
    for (const socket of sockets) socket.destroy();
    await until(async () => (await get(url)).status === 200);
  });

  test('there is a limit on URLs', async () => {
    const ws = await rig.open();
    await Promise.all(Array.from({ length: limits.portUrls }, () => ws.portUrl(1)));
    await expect(ws.portUrl(1)).rejects.toMatchObject({ code: 'too_large' });
  });

  test('a URL that expires ends its connections, and gives up its port', async () => {
    const brief = await ws.portUrl(web, { expiresInMs: 4000 });
    await once(await openWebSocket(brief), 'close');
    await expect(get(brief)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });

  test('a large body that arrives before there is a connection is passed on whole', async () => {
    const { ws, url } = await serving(rig);
    await ws.pause();
    const body = randomBytes(300_000);
    const echoed = await fetch(`${url}echo`, { method: 'POST', body });
    expect(Buffer.from(await echoed.arrayBuffer()).equals(body)).toBe(true);
  });

  test('a request wakes a paused workspace, and an open connection keeps it awake', async () => {
    const lifecycle = { pauseAfterIdleMs: 3000 };
    const { ws, url } = await serving(rig, { lifecycle });
    await ws.pause();
    const socket = await openWebSocket(url);
    for (let round = 0; round < 2; round++) {
      const unused = await rig.open({ backend, lifecycle });
      await until(async () => (await unused.status()).state === 'paused');
    }
    expect(await roundTrip(socket, 'awake')).toBe('awake');
    socket.close();
    await until(async () => (await ws.status()).state === 'paused');
  });

  test('a URL opens neither a closed workspace nor a later one of the same id', async () => {
    const { ws, url } = await serving(rig);
    await ws.close();
    expect(await get(url)).toMatchObject({ status: 503, body: expect.stringContaining('closed') });
    await ws.destroy();
    await rig.workspaces.initialize(ws.id, { backend });
    expect((await get(url)).status).toBe(410);
  });

  test('connections end with their worker, and a URL works again at a new worker or a sibling', async () => {
    const [socket, webSocket] = [await ws.connectPort(echo), await openWebSocket(url)];
    const ended = [
      expect(buffer(socket)).rejects.toMatchObject({ code: 'interrupted' }),
      once(webSocket, 'close'),
    ];
    const first = await rig.restartWorkers();
    await Promise.all(ended);
    expect((await get(url)).status).toBe(200);

    await rig.startWorker();
    await first.kill();
    await until(async () => (await get(url)).status === 200);
  });

  test('dws forward passes connections on until it is stopped', async () => {
    const dws = cliOf(rig);
    const forward = dws.start(['forward', ws.id, `0:${echo}`]);
    await forward.printed(`-> ${echo}`);
    const local = Number(/:(\d+)/.exec(forward.output.stdout)[1]);
    expect(await text(net.connect(local, '127.0.0.1').end('the '))).toBe('the end');
    const open = net.connect(local, '127.0.0.1').on('error', () => undefined);
    open.write('x');
    await once(open, 'data');
    expect((await dws(['forward', ws.id, `${local}:${echo}`])).stderr).toContain('in use');
    expect((await forward.kill('SIGINT')).code).toBe(0);

    expect((await dws(['forward', ws.id, 'web'])).stderr).toContain('LOCAL:PORT');
    expect((await dws(['forward', ws.id, String(echo)])).stderr).toContain('lead to itself');
  });
});

describe('across machines', () => {
  const rig = useRig();

  test('a worker with a gatewayUrl gives URLs only under a wildcard domain, each with a name of its own', async () => {
    const [gateway, port] = [await freePort(), await freePort()];
    const reached = { gatewayAddress: gateway, gatewayUrl: `http://127.0.0.1:${gateway}` };
    await rig.workers[0].kill();
    const worker = await rig.startWorker(reached);
    const ws = await rig.open();
    const { web } = await startServer(ws);
    await expect(ws.portUrl(web)).rejects.toMatchObject({
      code: 'not_allowed',
      message: expect.stringContaining('--port-url-pattern'),
    });

    await worker.kill();
    await rig.startWorker({ ...reached, portUrlPattern: 'https://*.preview.example', portUrlAddress: port });
    const [first, second] = [await ws.portUrl(web), await ws.portUrl(web)];
    expect(first).toMatch(/^https:\/\/[0-9a-f-]{49}\.preview\.example\/$/);
    expect(second).not.toBe(first);
    // As a proxy that ends TLS would send them.
    const [address, { host }] = [`http://127.0.0.1:${port}/`, new URL(first)];
    expect(await get(`${address}page`, { host })).toMatchObject({ status: 200, body: '<title>page</title>' });
    expect((await get(address, { host: 'other.preview.example' })).status).toBe(403);
    const socket = await openWebSocket(address, { headers: { host } });
    expect(await roundTrip(socket, 'hello')).toBe('hello');
    socket.terminate();
  });

  test.each([
    [{ portUrlPattern: 'https://*.preview.example' }, 'portUrlAddress'],
    [{ portUrlPattern: 'http://*.preview.example', portUrlAddress: 80 }, 'https://*.'],
    [{ portUrlPattern: 'https://preview.example', portUrlAddress: 80 }, 'https://*.'],
    [{ portUrlTlsCert: 'a.pem' }, 'portUrlTlsKey'],
  ])('the worker options %j are refused', (options, words) => {
    expect(() => parseWorkerOptions(options)).toThrow(words);
  });
});
