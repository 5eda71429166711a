import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';
import { exec } from '../../backends/kubernetes/exec.js';
import { until } from '../support/until.js';

const frame = (channel, payload) => Buffer.concat([Buffer.of(channel), Buffer.from(payload)]);

// What a real cluster cannot be made to do on cue.
describe('an exec', () => {
  let server;
  beforeAll(async () => {
    const verifyClient = ({ req }, done) => done(req.url !== '/refused', 403, 'not you');
    server = new WebSocketServer({ host: '127.0.0.1', port: 0, verifyClient });
    await once(server, 'listening');
  });
  afterAll(() => server.close());

  const urlOf = (path) => new URL(`http://127.0.0.1:${server.address().port}${path}`);
  async function start(signal = new AbortController().signal) {
    const [[peer], process] = await Promise.all([once(server, 'connection'), exec(urlOf('/'), {}, signal)]);
    return { peer, process };
  }

  test('whose connection drops ends its streams, and has no exit code', async () => {
    const { peer, process } = await start();
    peer.send(frame(1, 'half'), () => peer.terminate());
    expect(await Promise.all([text(process.stdout), text(process.stderr), process.exitCode])).toEqual([
      'half',
      '',
      undefined,
    ]);
  });

  test('reads no faster than its reader, and loses nothing', async () => {
    const { peer, process } = await start();
    for (let n = 0; n < 2048; n++) peer.send(frame(1, Buffer.alloc(32_768)));
    const causes = [{ reason: 'ExitCode', message: '7' }];
    peer.send(frame(3, JSON.stringify({ status: 'Failure', details: { causes } })));
    peer.close();

    await until(() => process.stdout.readableLength > 0);
    let [size, mostHeld] = [0, 0];
    for await (const chunk of process.stdout) {
      size += chunk.length;
      mostHeld = Math.max(mostHeld, chunk.length);
      await new Promise(setImmediate);
    }
    expect([size, await process.exitCode]).toEqual([2 ** 26, 7]);
    expect(mostHeld).toBeLessThan(2 ** 19);
  });

  test('is let go of when its signal aborts', async () => {
    const controller = new AbortController();
    const { peer, process } = await start(controller.signal);
    controller.abort();
    await once(peer, 'close');
    expect(await process.exitCode).toBeUndefined();
  });

  test('that is refused gives the status and the body', async () => {
    await expect(exec(urlOf('/refused'), {}, new AbortController().signal)).rejects.toMatchObject({
      code: 403,
      body: 'not you',
    });
  });
});
