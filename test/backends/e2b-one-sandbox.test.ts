import { describeMachines } from '../stand-ins/machine.js';
import { useE2b } from '../support/e2b.js';
import { bash, sh } from '../support/rig.js';
import { until } from '../support/until.js';

describeMachines('one E2B sandbox a workspace', () => {
  const { e2b, rig, open, specOf, callBackend } = useE2b();

  test.each([
    ['its idempotency key', { idempotent: true, unlisted: 1 }],
    ['its metadata', { idempotent: false }],
  ])('a sandbox whose reply was lost is found by %s', async (_, provider) => {
    Object.assign(e2b, provider);
    const lost = e2b.fail('create', 'lost');
    const id = rig.newId();
    const opening = Promise.all([1, 2].map(() => rig.workspaces.initialize(id, specOf())));
    // With the list lagging, only the key can lead the second request to the first sandbox.
    const repeats = () =>
      e2b.seen('create').filter(({ body }) => body?.metadata['dws.workspace'] === id).length > 1;
    if (provider.idempotent) (await until(() => repeats() && e2b.sandboxesOf({ id })[0])).listed = true;
    const [ws] = await opening;
    expect(await sh(ws, 'echo up')).toBe('up\n');
    expect([lost.times, e2b.sandboxesOf(ws).length]).toEqual([0, 1]);
  });

  test('extras that show up late are killed, on whatever page, and the one with the files stays', async () => {
    Object.assign(e2b, { idempotent: false, unlisted: 2 });
    e2b.fail('create', 'lost', 2);
    const { ws } = await open();
    await sh(ws, 'echo mine > file');
    await ws.pause();
    const all = e2b.sandboxesOf(ws);
    expect(all).toHaveLength(3);
    for (const sandbox of all) sandbox.listed = true;

    expect(await sh(ws, 'cat file')).toBe('mine\n');
    expect(e2b.sandboxesOf(ws).map(({ id }) => id)).toEqual([all[2].id]);
  });

  test('of two that were both used, neither is killed until destroy', async () => {
    const { ws, sandbox } = await open();
    await ws.close();
    const copy = await e2b.rent(sandbox.created);
    await copy.machine.run(['sh', '-c', 'mkdir .dws && ln -s claimed .dws/verdict']);
    await expect(ws.resume()).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringContaining(copy.id),
    });
    expect(e2b.sandboxesOf(ws)).toHaveLength(2);
    await ws.destroy();
    expect(e2b.sandboxesOf(ws)).toHaveLength(0);
  });

  test('a destroyed workspace gets a new sandbox, though E2B remembers the old one by its key', async () => {
    const { ws, sandbox } = await open();
    await ws.destroy();
    await rig.workspaces.initialize(ws.id, specOf());
    expect(e2b.sandboxesOf(ws).map(({ id }) => id)).toEqual([expect.not.stringContaining(sandbox.id)]);
  });

  test('a list that fails is an outage, and is never taken for an empty one', async () => {
    const { ws, sandbox } = await open();
    await sh(ws, 'echo kept > file');
    await rig.handleOf(ws).terminate();
    for (const fault of [429, 'lost'] as const) e2b.fail('list', fault);
    e2b.fail('list', 503, Infinity);
    const opening = rig.workspaces.initialize(ws.id, specOf());
    await until(async () => /could not list.*unavailable/.test((await ws.status()).outage.message));
    e2b.heal();
    expect(await sh(await opening, 'cat file')).toBe('kept\n');
    expect(e2b.sandboxesOf(ws).map(({ id }) => id)).toEqual([sandbox.id]);
  });

  test('a used sandbox is neither adopted nor killed for a spec with another network policy', async () => {
    const { ws, sandbox } = await open();
    await rig.handleOf(ws).terminate();
    await expect(rig.workspaces.initialize(ws.id, specOf({ network: false }))).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringContaining(sandbox.id),
    });
    expect(sandbox.state).not.toBe('killed');
  });

  test('five rounds keep every line, and then an older disk is reported', async () => {
    const { ws, sandbox } = await open();
    let rollBack;
    for (const round of [1, 2, 3, 4, 5]) {
      await sh(ws, `echo ${round} >> rounds`);
      await ws.pause();
      if (round === 3) rollBack = sandbox.machine.saveDisk();
    }
    expect(await sh(ws, 'cat rounds')).toBe('1\n2\n3\n4\n5\n');

    await ws.pause();
    await rollBack();
    await expect(ws.resume()).rejects.toMatchObject({
      code: 'sandbox_lost',
      message: expect.stringContaining('rolled back'),
    });
    await expect(bash(ws, 'true')).rejects.toMatchObject({ code: 'sandbox_lost' });
    await ws.resume();
    expect(await sh(ws, 'cat rounds')).toBe('1\n2\n3\n');
  });

  test("lists a deployment's sandboxes from every page, and none without a key", async () => {
    const identities = [1, 2, 3].map((n) => ({
      name: `dws-${n}`,
      deployment: 'ours',
      workspaceId: `a/b & ü=${n}`,
    }));
    const rented = [];
    for (const { name, deployment, workspaceId } of [
      ...identities,
      { ...identities[0], deployment: 'theirs' },
    ]) {
      const metadata = { 'dws.name': name, 'dws.deployment': deployment, 'dws.workspace': workspaceId };
      rented.push(await e2b.rent({ templateID: 'base', metadata }));
    }
    rented[0].pause();
    expect(await callBackend('list', 'ours')).toEqual(
      identities.map((identity, n) => ({ ...identity, running: n > 0 })),
    );
    expect(await callBackend('list', 'ours', { E2B_API_KEY: '' })).toEqual([]);
  });
});
