import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describeMachines } from '../stand-ins/machine.js';
import { useE2b } from '../support/e2b.js';
import { awaitFile, sh } from '../support/rig.js';
import { until } from '../support/until.js';

/** Makes a wheel in the home directory, so that pip needs no index. */
const MAKE_WHEEL = `
import os, zipfile
with zipfile.ZipFile(os.path.expanduser('~/tea-1.0-py3-none-any.whl'), 'w') as wheel:
    wheel.writestr('tea.py', 'def brew(): print("brewed")')
    wheel.writestr('tea-1.0.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: tea\\nVersion: 1.0\\n')
    wheel.writestr('tea-1.0.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
    wheel.writestr('tea-1.0.dist-info/entry_points.txt', '[console_scripts]\\nbrew = tea:brew\\n')
    wheel.writestr('tea-1.0.dist-info/RECORD', '')`;

describeMachines('setting an E2B sandbox up', () => {
  const { e2b, rig, open, specOf } = useE2b();

  /** Expects a refusal that was not retried, and then gives the workspace a spec that works. */
  async function expectRefusal(backend, code, message) {
    const id = rig.newId();
    const error = await rig.workspaces.initialize(id, specOf(backend)).catch((error) => error);
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    return rig.workspaces.initialize(id, specOf());
  }

  async function historyOf(ws) {
    const history = await rig.handleOf(ws).fetchHistory();
    return history.constructor.encode(history).finish().toString();
  }

  test("passes the spec on, with private ports and a pause at the end, but not the commands' variables", async () => {
    const network = { network: false, allowOut: ['pypi.org'] };
    const { ws, sandbox } = await open({
      ...network,
      sandboxMetadata: { team: 'a&b' },
      env: { A: 'b' },
      domain: 'b.invalid',
    });
    const { sandbox: name, workdir } = await ws.status();
    expect(workdir).toBe('/home/user/workspace');
    expect(sandbox.created).toEqual({
      templateID: 'base',
      timeout: 300,
      autoPause: true,
      autoResume: { enabled: false },
      metadata: expect.objectContaining({ team: 'a&b', 'dws.name': name, 'dws.workspace': ws.id }),
      allow_internet_access: false,
      network: { allowPublicTraffic: false, allowOut: ['pypi.org'], denyOut: ['0.0.0.0/0'] },
    });
  });

  test('no key or token is in history, or goes to the sandbox', async () => {
    const { ws, sandbox } = await open({ apiKey: { secret: 'TEAM_KEY' } });
    expect(await sh(ws, 'env')).not.toContain(e2b.apiKey);
    const toSandbox = e2b.exchanges.filter(({ request }) => request.headers['e2b-sandbox-id'] === sandbox.id);
    expect(JSON.stringify(toSandbox.map(({ request, body }) => [request.headers, body]))).not.toContain(
      e2b.apiKey,
    );

    const history = await historyOf(ws);
    expect(history).toContain('TEAM_KEY');
    const keeperToken = toSandbox.at(-1).request.headers['x-dws-token'];
    for (const secret of [e2b.apiKey, sandbox.envdToken, sandbox.trafficToken, keeperToken])
      expect(history).not.toContain(secret);
  });

  test('a key given as text is refused before it reaches Temporal', async () => {
    const id = rig.newId();
    await expect(rig.workspaces.initialize(id, specOf({ apiKey: e2b.apiKey }))).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/apiKey: must be \{ secret/),
    });
    await expect(rig.handleOf({ id }).describe()).rejects.toThrow(/not found/);
  });

  test('a wrong key fails at its first request', async () => {
    await expectRefusal(
      { apiKey: { secret: 'WRONG_KEY' } },
      'backend_failed',
      /refused the API key in the secret "WRONG_KEY"/,
    );
    expect(e2b.exchanges.filter(({ request }) => request.headers['x-api-key'] === 'e2b_wrong')).toHaveLength(
      1,
    );
  });

  test.each([
    [
      'a key of two lines',
      { apiKey: { secret: 'TWO_KEYS' } },
      'backend_failed',
      /^An API key for E2B is one word/,
    ],
    ['a domain that the worker does not list', { domain: 'other.invalid' }, 'not_allowed', /DWS_E2B_DOMAINS/],
    ['an unknown template', { template: 'nope' }, 'backend_failed', /template 'nope' not found/],
    ["a lifetime past the plan's", { timeoutSeconds: 100_000 }, 'backend_failed', /greater than 24 hours/],
  ])('%s is refused, and can be put right', async (_, backend, code, message) => {
    expect(e2b.sandboxesOf(await expectRefusal(backend, code, message))).toHaveLength(1);
  });

  test('a template without Node.js is refused, and leaves no sandbox', async () => {
    e2b.templates.bare = { without: ['node'] };
    const ws = await expectRefusal(
      { template: 'bare' },
      'backend_failed',
      /Node\.js 18 or later.*has none.*backend\.template/,
    );
    expect(e2b.sandboxesOf(ws).map(({ created }) => created.templateID)).toEqual(['base']);
  });

  test('a sandbox of another spec that was never used makes way', async () => {
    const { ws, sandbox } = await open();
    await ws.destroy();
    const unused = await e2b.rent(sandbox.created);
    await rig.workspaces.initialize(ws.id, specOf({ network: false }));
    expect([unused.state, e2b.sandboxesOf(ws).length]).toEqual(['killed', 1]);
  });

  test('extraPip installs a package with its programs, beside a talkative profile, and reports what pip refuses', async () => {
    e2b.templates.tea = {
      files: { '.profile': 'printf Welcome; [ -e ~/tea-1* ] || python3 ~/wheel.py', 'wheel.py': MAKE_WHEEL },
    };
    const { ws } = await open({
      template: 'tea',
      extraPip: ['tea @ file:///home/user/tea-1.0-py3-none-any.whl'],
    });
    expect(await sh(ws, 'brew')).toBe('brewed\n');
    await ws.close();
    await expect(
      rig.workspaces.initialize(ws.id, specOf({ template: 'tea', extraPip: ['tea=1'] })),
    ).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringMatching(/backend\.extraPip.*Invalid requirement/s),
    });
  });

  test('pip gets its text as it is, runs once past a dead worker, and runs again if it was killed', async () => {
    const python = `#!/bin/sh\necho "$*" >> ~/runs; ${awaitFile('~/go')}`;
    e2b.templates.slow = { files: { '.profile': 'PATH=~/bin:$PATH', 'bin/python3': python } };
    const text = "a>=1; x == 'y' $(touch ~/ran) `id`";
    const id = rig.newId();
    const opening = rig.workspaces.initialize(id, specOf({ template: 'slow', extraPip: [text] }));
    const sandbox = await until(() => e2b.sandboxesOf({ id })[0]);
    const file = (name) => path.join(sandbox.machine.disk, name);
    const runs = () => readFileSync(file('runs'), 'utf8').trim().split('\n');

    await until(() => runs().length === 1);
    sandbox.pause();
    await sandbox.machine.stop();
    await until(() => runs().length === 2);
    await rig.restartWorkers();
    await until(async () => (await sandbox.machine.run(['pgrep', '-x', 'flock'])).exitCode === 0);
    writeFileSync(file('go'), '');
    await (await opening).resume();

    const pip = '-m pip install --no-cache-dir';
    expect(runs()).toEqual([`${pip} -- ${text}`, `${pip} --force-reinstall -- ${text}`]);
    expect(existsSync(file('ran'))).toBe(false);
  });

  test('a worker with no key says so', async () => {
    await rig.workers[0].kill();
    await rig.startWorker({ env: { ...e2b.env, E2B_API_KEY: '' } });
    const id = rig.newId();
    await expect(rig.workspaces.initialize(id, specOf({ apiKey: '' }))).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringContaining('Set E2B_API_KEY'),
    });
    await rig.workers[0].kill();
  });
});
