import { DaytonaStandIn } from '../stand-ins/daytona.js';
import { describeMachines } from '../stand-ins/machine.js';
import { OpenSandboxStandIn } from '../stand-ins/opensandbox.js';
import { bash, Rig, sh } from '../support/rig.js';
import { until } from '../support/until.js';

describeMachines('on their stand-ins', () => {
  const [daytona, opensandbox, rig] = [new DaytonaStandIn(), new OpenSandboxStandIn(), new Rig()];
  beforeAll(async () => {
    await Promise.all([daytona.start(), opensandbox.start()]);
    const env = { ...daytona.env, ...opensandbox.env };
    await rig.start({ worker: { backends: ['daytona', 'opensandbox'], env } });
  });
  afterAll(() => rig.stop().finally(() => Promise.all([daytona.stop(), opensandbox.stop()])));

  describe.each([
    ['daytona', daytona, { apiUrl: 'http://other.invalid' }, { snapshot: 'bare' }, 'get'],
    ['opensandbox', opensandbox, { domain: 'other.invalid' }, { image: 'python:3.11-slim' }, 'list'],
  ])('%s', (type, standIn, elsewhere, withoutNode, lookUp) => {
    test('a lost reply and failing look-ups leave one sandbox', async () => {
      const faults = [standIn.fail('create', 'lost'), standIn.fail(lookUp, 500)];
      const ws = await rig.open({ backend: { type } });
      await sh(ws, 'echo kept > note');
      await ws.close();
      faults.push(standIn.fail(lookUp, 503, 2));
      await ws.resume();
      expect(await sh(ws, 'cat note')).toBe('kept\n');
      expect(standIn.sandboxesOf(ws)).toHaveLength(1);
      expect(faults.map(({ times }) => times)).toEqual([0, 0, 0]);
    });

    test("a server that ignores a list's filter costs no other deployment its sandbox", async () => {
      const [ours, theirs] = await Promise.all([1, 2].map(() => rig.open({ backend: { type } })));
      await rig.handleOf(theirs).terminate();
      const [foreign] = standIn.sandboxesOf(theirs);
      (foreign.labels ?? foreign.metadata)['dws.deployment'] = 'another';
      standIn.ignoresFilters = true;
      try {
        await ours.destroy();
        expect(await rig.workspaces.gc({ deleteData: true })).toEqual({ orphans: [], problems: [] });
      } finally {
        standIn.ignoresFilters = false;
      }
      expect([standIn.sandboxesOf(ours), standIn.sandboxesOf(theirs)]).toEqual([[], [foreign]]);
    });

    test('a workspace that a wrong key kept from opening can be destroyed', async () => {
      const id = rig.newId();
      await expect(
        rig.workspaces.initialize(id, { backend: { type, apiKey: { secret: 'TEST_TOKEN' } } }),
      ).rejects.toThrow();
      await rig.workspaces.get(id).destroy();
      expect((await rig.workspaces.get(id).status()).state).toBe('destroyed');
    });

    test.each([
      [
        'a wrong key',
        { apiKey: { secret: 'TEST_TOKEN' } },
        'backend_failed',
        /did not accept the secret "TEST_TOKEN"/,
      ],
      ["an address that is not the worker's", elsewhere, 'not_allowed', /sends no key/],
      ['an image without Node.js', withoutNode, 'backend_failed', /needs Node.js 18.* Set backend/],
    ])('%s fails at once, and another spec puts it right', async (_, fields, code, message) => {
      const id = rig.newId();
      const initialize = (backend) => rig.workspaces.initialize(id, { backend: { type, ...backend } });
      await expect(initialize(fields)).rejects.toMatchObject({
        code,
        message: expect.stringMatching(message),
      });
      await initialize({});
      await until(() => standIn.sandboxesOf({ id }).length === 1);
    });
  });

  test('Daytona is told of a sandbox in use, and one that it stopped all the same starts again', async () => {
    const ws = await rig.open({ backend: { type: 'daytona', timeoutSeconds: 5 } });
    const [sandbox] = daytona.sandboxesOf(ws);
    expect(sandbox).toMatchObject({ autoStopInterval: 1, autoDeleteInterval: -1, public: false });
    const call = bash(ws, 'echo start >> starts; sleep 600');
    await until(() => sh(ws, 'cat starts'));
    const since = Date.now();
    await until(() => sandbox.activeAt > since);

    await daytona.autoStop(Infinity);
    expect(await call).toMatchObject({ state: 'interrupted', metadata: { reason: 'sandbox_lost' } });
    expect(await sh(ws, 'cat starts')).toBe('start\n');
  });

  test('an OpenSandbox sandbox expires only if its spec says so, and never sees the key', async () => {
    const lasting = await rig.workspaces.initialize('a long id, and not a label: é/'.repeat(6), {
      backend: { type: 'opensandbox' },
    });
    const mortal = await rig.open({ backend: { type: 'opensandbox', timeoutSeconds: 60 } });
    await until(() => opensandbox.seen('renew-expiration').length > 0);
    await opensandbox.expire(Date.now() + 61_000);
    expect([(await bash(mortal, 'true')).state, (await bash(lasting, 'true')).state]).toEqual([
      'interrupted',
      'success',
    ]);

    const inside = [...opensandbox.seen('execd'), ...opensandbox.seen('port')];
    expect(JSON.stringify(inside.map(({ request }) => request.headers))).not.toContain(opensandbox.apiKey);
    await rig.handleOf(lasting).terminate();
    const { orphans } = await rig.workspaces.gc({ deleteData: true });
    expect(orphans).toContainEqual(expect.objectContaining({ workspaceId: lasting.id, action: 'deleted' }));
  });
});
