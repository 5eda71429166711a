import { chown } from 'node:fs/promises';
import { join } from 'node:path';
import { createDockerBackend } from '../../backends/docker/index.js';
import { WorkspaceError } from '../../protocol/errors.js';
import {
  anew,
  describeSandbox,
  hello,
  inspect,
  keeperPid,
  remainsOf,
  signal,
  statusOf,
  step,
  useDockerSandboxes,
} from '../support/docker-sandboxes.js';
import { describeDocker, describePrivateEngine, docker, startPrivateEngine } from '../support/docker.js';

async function expectOutage(attempt, message) {
  await expect(attempt).rejects.toThrow(message);
  await expect(attempt).rejects.not.toBeInstanceOf(WorkspaceError);
}

describeDocker('a troubled engine', () => {
  const { backend, defer, sandboxOf, open, directory, proxied } = useDockerSandboxes();

  /** Gives a backend whose requests that match get no answer, and a promise of the first such request. */
  async function silentOn(pattern) {
    let notify;
    const reached = new Promise((resolve) => (notify = resolve));
    return { silent: await proxied((request) => pattern.test(request) && (notify(), 'silence')), reached };
  }

  test('that is down is an outage, which names the socket', async () => {
    const dockerHost = `unix://${join(await directory(), 'none.sock')}`;
    const attempt = createDockerBackend({ dockerHost }).open(describeSandbox(), step, anew);
    await expectOutage(attempt, /none\.sock cannot be reached.*DOCKER_HOST/);
  });

  test('with an address that is none is no outage', async () => {
    const attempt = createDockerBackend({ dockerHost: 'docker.sock' }).close(describeSandbox(), step);
    await expect(attempt).rejects.toMatchObject({ code: 'backend_failed' });
  });

  test.each([
    ['an inspection', /^GET \/containers/, {}, 30],
    ['a look at the image', /^GET \/images/, {}, 30],
    ['a pull', /^POST \/images\/create/, { baseImage: 'dws-test/none' }, 600],
  ])('that does not answer %s is given up on', async (_, pattern, spec, seconds) => {
    const { silent, reached } = await silentOn(pattern);
    const sandbox = sandboxOf(spec);
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
    defer(() => jest.useRealTimers());

    const attempt = silent.open(sandbox, step, anew);
    await reached;
    jest.advanceTimersByTime(seconds * 1000);
    await expectOutage(attempt, `gave no answer for ${seconds} seconds`);
  });

  test('that does not start an exec is left when the signal says so', async () => {
    const sandbox = await open();
    const { silent, reached } = await silentOn(/^POST \/exec/);
    const controller = new AbortController();
    const attempt = silent.connect(sandbox, controller.signal);
    await reached;
    controller.abort(new Error('cancelled'));
    await expect(attempt).rejects.toThrow('cancelled');
  });

  test('keeps a link that is open when the signal of its connect ends', async () => {
    const controller = new AbortController();
    const link = await backend.connect(await open(), controller.signal);
    defer(() => link.close());
    controller.abort();
    expect(await hello(link)).toHaveProperty('pid');
  });

  test('that loses the reply to every change still ends where it should', async () => {
    const sandbox = sandboxOf({ hostWorkdir: await directory() });
    // The first time, the image is made.
    await open();
    const seen = new Set();
    const lossy = await proxied((request) => {
      if (request.startsWith('GET') || request.startsWith('POST /exec') || seen.has(request)) return;
      seen.add(request);
      return 'lose the reply';
    });
    const retried = (attempt, left = 4) =>
      attempt().catch((error) =>
        left && error.code === undefined ? retried(attempt, left - 1) : Promise.reject(error),
      );

    for (const [attempt, status] of [
      [() => lossy.open(sandbox, step, anew), 'running'],
      [() => lossy.pause(sandbox, step, { deep: false }), 'paused'],
      [() => lossy.resume(sandbox, step), 'running'],
      [() => lossy.pause(sandbox, step, { deep: true }), 'exited'],
    ]) {
      await retried(attempt);
      expect(await statusOf(sandbox)).toBe(status);
    }
    await retried(() => lossy.destroy(sandbox, step));
    expect(await remainsOf(sandbox)).toEqual([]);
    expect(seen.size).toBeGreaterThanOrEqual(7);
  });

  test('that fails an inspection is not taken to have no container', async () => {
    const broken = await proxied(() => ({ status: 500, body: '{"message":"database is locked"}' }));
    await expectOutage(broken.resume(describeSandbox(), step), 'database is locked');
    await expectOutage(broken.connect(describeSandbox(), signal), 'database is locked');
  });

  test('that answers a taken name with 500, as Podman does, has its container adopted', async () => {
    const sandbox = await open();
    const { Id } = await inspect(sandbox);
    let inspections = 0;
    const podman = await proxied((request) => {
      if (request.startsWith('GET /containers') && ++inspections <= 2) return { status: 404, body: '{}' };
      if (request.startsWith('POST /containers/create')) {
        return { status: 500, body: '{"message":"that name is already in use"}' };
      }
    });
    await podman.open(sandbox, step, anew);
    expect((await inspect(sandbox)).Id).toBe(Id);
  });

  test("that maps users runs a rootless one's as root, and refuses hostWorkdir under userns-remap", async () => {
    const hostWorkdir = await directory();
    if (process.getuid() === 0) await chown(hostWorkdir, 4321, 4321);
    const saying = (option) => {
      const body = JSON.stringify({ NCPU: 1, SecurityOptions: [`name=${option}`] });
      return proxied((request) => request === 'GET /info' && { status: 200, body });
    };
    const sandbox = sandboxOf({ hostWorkdir });

    await expect((await saying('userns')).open(sandbox, step, anew)).rejects.toThrow('userns-remap');
    await (await saying('rootless')).open(sandbox, step, anew);
    expect((await inspect(sandbox)).Config.User).toBe('0:0');
  });
});

describePrivateEngine('an engine that restarts', () => {
  let engine;
  beforeAll(async () => (engine = await startPrivateEngine()));
  afterAll(() => engine?.remove());

  test('gives back running and frozen containers, with their files', async () => {
    const backend = createDockerBackend({ dockerHost: engine.dockerHost });
    const inside = (sandbox, script) =>
      docker('--host', engine.dockerHost, 'exec', sandbox.name, 'sh', '-c', script);
    const sandboxes = [1, 2].map(() => describeSandbox({ baseImage: engine.image }));
    const [running, frozen] = sandboxes;
    for (const sandbox of sandboxes) {
      await backend.open(sandbox, step, anew);
      await inside(sandbox, 'echo kept > note');
    }
    const link = await backend.connect(running, signal);
    await backend.pause(frozen, step, { deep: false });

    await engine.stop();
    await expect(hello(link)).rejects.toThrow();
    await expectOutage(backend.resume(frozen, step), 'cannot be reached');
    await engine.start();

    for (const sandbox of sandboxes) {
      await expect(backend.connect(sandbox, signal)).rejects.toMatchObject({ code: 'sandbox_stopped' });
      await backend.resume(sandbox, step);
      expect(await keeperPid(backend, sandbox)).toEqual(expect.any(Number));
      expect(await inside(sandbox, 'cat note')).toBe('kept');
    }
  });
});
