import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { startDws } from '../support/cli.js';

const running = [];
let root, env;

beforeEach(() => {
  root = realpathSync(mkdtempSync(path.join(tmpdir(), 'dws-serve-')));
  env = {
    DWS_HOME: path.join(root, 'home'),
    DWS_TASK_QUEUE: path.basename(root),
    DOCKER_HOST: `unix://${root}/no-engine.sock`,
    TOKEN: 'token-marker',
  };
});

afterEach(async () => {
  await Promise.all(running.splice(0).map((process) => process.kill('SIGTERM')));
  rmSync(root, { recursive: true, maxRetries: 5 });
});

const dws = (...args) => startDws(args, { env, cwd: root }).ended;

async function serve(...args) {
  const process = startDws(args, { env, cwd: root });
  running.push(process);
  await process.printed('Ready.');
  return process;
}

/** Runs `dws dev` with a server of its own, and points later commands at that. */
async function dev(port = '0') {
  const process = await serve('dev', '--port', port, '--ui-port', '0');
  const [, address, pid] = /^Temporal +(\S+) \(process (\d+)\)/m.exec(process.output.stdout);
  env.TEMPORAL_ADDRESS = address;
  return { ...process, port: address.split(':')[1], serverPid: Number(pid) };
}

async function doctor(...args) {
  const { code, stdout } = await dws('doctor', '--json', ...args);
  return { code, ...Object.fromEntries(JSON.parse(stdout).map(({ check, state }) => [check, state])) };
}

describe('dws dev', () => {
  test('serves its UI and workspaces, keeps them across SIGKILL, and stops its server on SIGINT', async () => {
    const first = await dev();
    const [ui] = /http:\S+/.exec(first.output.stdout);
    expect(await (await fetch(ui)).text()).toMatch(/<html/i);
    expect(await dws('init', 'w', '--workdir', 'work')).toMatchObject({ code: 0 });
    expect(await dws('exec', 'w', 'echo kept > file')).toMatchObject({ code: 0 });
    expect(await dws('dev', '--port', '0')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Another "dws dev"'),
    });
    await first.kill('SIGKILL');

    const second = await dev(first.port);
    expect(await dws('exec', 'w', 'cat file')).toMatchObject({ code: 0, stdout: 'kept\n' });
    await dws('destroy', 'w');
    expect((await second.kill('SIGINT')).code).toBe(0);
    expect(() => process.kill(second.serverPid, 0)).toThrow('ESRCH');
    expect(await doctor()).toMatchObject({ code: 1, server: 'failed', worker: 'skipped', storage: 'ok' });
  });

  test('says so and exits if its server dies', async () => {
    const { serverPid, ended } = await dev();
    process.kill(serverPid, 'SIGKILL');
    expect(await ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('The Temporal server has died'),
    });
  });

  test('uses the server that TEMPORAL_ADDRESS names', async () => {
    const { output } = await serve('dev');
    expect(output.stdout).toContain(`${process.env.TEMPORAL_ADDRESS}, which was running already`);
  });

  test('names a port that is taken', async () => {
    const server = net.createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address();
    const ending = await dws('dev', '--port', String(port));
    server.close();
    expect(ending).toMatchObject({ code: 1, stderr: expect.stringContaining(`Port ${port} is in use`) });
  });
});

describe('dws worker', () => {
  test("allows what its flags say and no more, and keeps callers' mistakes out of its log", async () => {
    const worker = await serve(
      'worker',
      '--backends',
      'local',
      '--allow-dir',
      'allowed',
      '--secret',
      'TOKEN',
    );
    expect((await dws('init', 'outside', '--workdir', 'other')).stderr).toContain('--allow-dir');
    await dws('init', 'inside', '--workdir', 'allowed/w', '--secret', 'TOKEN');
    expect((await dws('exec', 'inside', 'test "$TOKEN" = token-marker')).code).toBe(0);
    expect((await dws('calls', 'inside', 'no-such-call')).code).toBe(1);
    await dws('destroy', 'inside');

    const { code, stdout, stderr } = await worker.kill('SIGTERM');
    expect({ code, stderr }).toEqual({ code: 0, stderr: 'Stopping. Commands in workspaces run on.\n' });
    expect(stdout).not.toContain('token-marker');
  });

  test.each([
    [['--secret', 'DWS_TEST_UNSET'], 1, 'The secret DWS_TEST_UNSET has no value'],
    [['--backends', 'local,dokcer'], 2, 'did you mean "docker"?'],
  ])('refuses to start with %j', async (args, code, message) => {
    expect(await dws('worker', ...args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });
});

describe('dws doctor', () => {
  test('passes without Docker, and fails as soon as the worker is dead', async () => {
    const worker = await serve('worker');
    expect(await doctor()).toMatchObject({ code: 0, worker: 'ok', docker: 'warning' });
    await worker.kill('SIGKILL');
    expect(await doctor()).toMatchObject({ code: 1, server: 'ok', namespace: 'ok', worker: 'failed' });
  });

  test('tells a missing namespace and wrong storage from a missing server', async () => {
    env.DWS_STORAGE = 'nowhere://at-all';
    const findings = await doctor('--namespace', 'absent');
    expect(findings).toMatchObject({ code: 1, server: 'ok', namespace: 'failed', storage: 'failed' });
  });
});
