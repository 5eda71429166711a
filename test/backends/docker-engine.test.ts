import { chownSync } from 'node:fs';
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
import { until } from '../support/until.js';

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

  /** A backend whose engine describes itself so, and otherwise answers as `intercept` says. */
  function describedAs(info, intercept?) {
    const body = JSON.stringify({ NCPU: 1, ...info });
    return proxied((request) => (request === 'GET /info' ? { status: 200, body } : intercept?.(request)));
  }
  const refusing = (status, message) => ({ status, body: JSON.stringify({ message }) });
  const asRootOnLinux = process.getuid() === 0 && process.platform === 'linux' ? test : test.skip;

  asRootOnLinux.each([
    ['6.10.14-linuxkit', '0:0'],
    ['5.15.167.4-microsoft-standard-WSL2', '4321:4321'],
  ])('that is Docker Desktop on the kernel %s runs commands as %s', async (KernelVersion, user) => {
    const sandbox = sandboxOf({ hostWorkdir: await directory() });
    await chown(sandbox.spec.hostWorkdir, 4321, 4321);
    await (await describedAs({ OperatingSystem: 'Docker Desktop', KernelVersion })).open(sandbox, step, anew);
    expect((await inspect(sandbox)).Config.User).toBe(user);
  });

  asRootOnLinux('that uses SELinux, and denies hostWorkdir, has the label to give named', async () => {
    const sandbox = sandboxOf({ hostWorkdir: await directory() });
    const { hostWorkdir } = sandbox.spec;
    await chown(hostWorkdir, 4321, 4321);
    // Another owner denies it here, as a label would.
    const selinux = await describedAs({ SecurityOptions: ['name=selinux'] }, (request) => {
      if (request.includes(`name=${sandbox.name}`)) chownSync(hostWorkdir, 4322, 4322);
    });
    await expect(selinux.open(sandbox, step, anew)).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringContaining(`chcon -R -t container_file_t ${hostWorkdir}`),
    });
  });

  test('that is Podman is given no path that it would take for options', async () => {
    const sandbox = sandboxOf({ hostWorkdir: join(await directory(), 'notes,ro') });
    await expect(
      (await describedAs({ BuildahVersion: '1.43.1' })).open(sandbox, step, anew),
    ).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringContaining('Podman takes a comma'),
    });
  });

  test.each([
    ['GET /containers', 'no container with ID 409c found in database: no such container'],
    ['GET /containers', 'container 409c is not valid: container has already been removed'],
    ['DELETE /volumes', 'no such volume'],
  ])('that answers %s with 500 for what a rival has removed has nothing left to do', async (start, why) => {
    const sandbox = await open({ hostWorkdir: await directory() });
    await backend.close(sandbox, step);
    const intercept = jest.fn((request) => request.startsWith(start) && refusing(500, why));

    await (await proxied(intercept)).destroy(sandbox, step);
    expect(intercept).toHaveReturnedWith(refusing(500, why));
  });

  test('that is Podman may say that a rival has just made the volume', async () => {
    const sandbox = sandboxOf({ hostWorkdir: await directory() });
    const taken = refusing(500, 'volume with name state already exists: volume already exists');
    const intercept = jest.fn((request) => request.startsWith('POST /volumes/create') && taken);

    await (await describedAs({ BuildahVersion: '1.43.1' }, intercept)).open(sandbox, step, anew);
    expect(intercept).toHaveReturnedWith(taken);
    expect(await statusOf(sandbox)).toBe('running');
  });

  test('that cannot limit CPU runs the container with its other limits', async () => {
    const sandbox = sandboxOf();
    let refusals = 0;
    const rootless = await proxied(
      (request) =>
        request.includes(`name=${sandbox.name}`) &&
        refusals++ === 0 &&
        refusing(
          400,
          'NanoCPUs can not be set, as your kernel does not support CPU CFS scheduler or the cgroup is not mounted',
        ),
    );
    await rootless.open(sandbox, step, anew);
    expect((await inspect(sandbox)).HostConfig).toMatchObject({ NanoCpus: 0, PidsLimit: 1024 });
  });

  test('from a snap is blamed in place of the image', async () => {
    const snap = await describedAs({ DockerRootDir: '/var/snap/docker/common/var-lib-docker' }, (request) => {
      if (request.startsWith('GET /images/dws-workspace')) return refusing(404, 'No such image');
      if (request.includes('/start')) return refusing(400, 'exec /bin/sh: operation not permitted');
    });
    await expect(snap.open(sandboxOf(), step, anew)).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringMatching(/^Docker from a snap.*Install/),
    });
  });
});

describePrivateEngine('an engine that freezes or restarts', () => {
  let engine;
  beforeAll(async () => (engine = await startPrivateEngine()));
  afterAll(() => engine?.remove());

  test('is an outage within outageTimeoutMs, even during a build, which may itself be quiet for longer', async () => {
    const backend = createDockerBackend({ dockerHost: engine.dockerHost });
    const cli = (...args) => docker('--host', engine.dockerHost, ...args);
    const pip = `printf '#!/bin/sh\\necho compiling; sleep 7' > /usr/bin/python3; chmod +x /usr/bin/python3`;
    await cli('run', '--name', 'slow', engine.image, 'sh', '-c', pip);
    await cli('commit', 'slow', 'slow');
    const impatient = { ...step, outageTimeoutMs: 5000 };
    const sandbox = describeSandbox({ baseImage: 'slow', extraPip: ['a'] });
    await backend.open(sandbox, impatient, anew);

    const lines = [];
    const another = describeSandbox({ baseImage: 'slow', extraPip: ['b'] });
    const building = backend.open(another, { ...impatient, progress: (line) => lines.push(line) }, anew);
    await until(() => lines.includes('compiling'));
    await engine.signal('SIGSTOP');
    try {
      const attempts = ['resume', 'pause', 'close', 'destroy'].map((name) =>
        backend[name](sandbox, impatient, {}),
      );
      await Promise.all(
        [building, ...attempts].map((attempt) => expectOutage(attempt, 'no answer for 5 seconds')),
      );
      await expect(backend.connect(sandbox, AbortSignal.timeout(100))).rejects.toThrow('timeout');
    } finally {
      await engine.signal('SIGCONT');
    }
  });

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
