import { awaitFile, bash, sh, SHOW_CRASH } from '../../support/rig.js';
import { until } from '../../support/until.js';

export function lifecycle({ rig, subject, open }) {
  const stateOf = async (ws) => (await ws.status()).state;

  test('clients that initialize at once share one sandbox, which destroy removes', async () => {
    const [id, spec] = [rig.newId(), { backend: subject.backend(rig) }];
    const [ws] = await Promise.all([1, 2, 3].map(() => rig.workspaces.initialize(id, spec)));
    expect(await subject.count(rig, id)).toBe(1);
    await ws.destroy();
    await until(async () => (await subject.count(rig, id)) === 0);
    await expect(bash(ws, 'true')).rejects.toMatchObject({ code: 'not_initialized' });
  });

  test('five rounds of append, pause and wake keep every line, and crash no keeper', async () => {
    const ws = await open();
    for (const round of [1, 2, 3, 4, 5]) {
      await sh(ws, `echo ${round} >> rounds`);
      await ws.pause();
      expect(await stateOf(ws)).toBe('paused');
      // In the other rounds, the next call wakes it.
      if (round % 2) await ws.resume();
    }
    expect(await sh(ws, 'cat rounds')).toBe('1\n2\n3\n4\n5\n');
    expect(await sh(ws, SHOW_CRASH)).toBe('');
  });

  test('pause waits for a running call', async () => {
    const ws = await open();
    const call = bash(ws, `${awaitFile('go-on')}; echo done`);
    await until(async () => (await ws.status()).calls.length === 1);
    const pause = ws.pause();
    await until(async () => (await ws.status()).pending.includes('pause'));
    await sh(ws, 'touch go-on');
    expect((await call).text).toBe('done\n');
    await pause;
    expect(await stateOf(ws)).toBe('paused');
  });

  test('a closed workspace refuses calls, and reopens with its files and its journal', async () => {
    const ws = await open();
    const send = () => bash(ws, 'echo hit >> tally; echo $RANDOM$$', { callId: 'before-close' });
    const first = await send();
    await ws.close();
    await ws.close();
    expect(await stateOf(ws)).toBe('closed');
    await expect(bash(ws, 'true')).rejects.toMatchObject({
      code: 'closed',
      message: expect.stringMatching(/Initialize/),
    });

    await rig.workspaces.initialize(ws.id);
    expect(await send()).toEqual(first);
    expect(await sh(ws, 'cat tally')).toBe('hit\n');
  });

  test('a sandbox that vanished is reported, and a call sent to it never runs again', async () => {
    const ws = await open();
    await sh(ws, 'true');
    // Otherwise the workflow, which still follows that call, may find the loss before the next one is sent.
    await until(async () => (await rig.handleOf(ws).query('status')).calls.length === 0);
    await subject.vanish(rig, await ws.status());
    const send = () => bash(ws, 'touch ran', { callId: 'too-late' });
    const lost = { state: 'interrupted', metadata: { reason: 'sandbox_lost' } };
    expect(await send()).toMatchObject(lost);
    expect(await ws.status()).toMatchObject({ state: 'lost', reason: expect.stringMatching(/Resume/) });
    await expect(bash(ws, 'true')).rejects.toMatchObject({ code: 'sandbox_lost' });
    await expect(rig.workspaces.initialize(ws.id)).rejects.toMatchObject({ code: 'sandbox_lost' });

    await ws.resume();
    expect(await send()).toMatchObject(lost);
    expect(await sh(ws, 'ls')).not.toContain('ran');
    expect((await ws.status()).warnings.join()).toMatch(/may be missing/);
  });
}
