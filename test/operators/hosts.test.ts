import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { isAlive } from '../support/processes.js';
import { awaitFile, bash, Rig, sh } from '../support/rig.js';
import { describeS3, startS3 } from '../support/s3.js';
import { until } from '../support/until.js';

// The tests follow on from each other. Host a has two workers and room for two, and host b has one and room for one.
describeS3('two hosts', () => {
  const rig = new Rig();
  const homeB = path.join(rig.root, 'home-b');
  const startB = () => rig.startWorker({ home: homeB, capacity: 1 });
  const spec = (outageTimeoutMs = 120_000) => ({ backend: { type: 'local' }, limits: { outageTimeoutMs } });
  let s3, workerB, hostA, onA, alsoOnA, onB;
  const workersOfA = () => rig.workers.filter(({ hostId }) => hostId === hostA);

  beforeAll(async () => {
    s3 = await startS3();
    Object.assign(process.env, s3.env);
    await rig.start({ worker: { backends: ['local'], capacity: 2, storage: s3.location, env: s3.env } });
    hostA = rig.workers[0].hostId;
    [workerB] = await Promise.all([startB(), rig.startWorker()]);
  });
  afterAll(() => rig.stop().finally(() => s3.stop()));

  test('a burst fills both hosts and no more, and calls reach the right one', async () => {
    const all = await Promise.all([1, 2, 3].map(() => rig.open(spec())));
    const hosts = await Promise.all(all.map(async (ws) => (await ws.status()).host));
    expect(hosts.toSorted()).toEqual([hostA, hostA, workerB.hostId].toSorted());
    [onA, alsoOnA] = all.filter((_, index) => hosts[index] === hostA);
    onB = all[hosts.indexOf(workerB.hostId)];
    expect(await sh(onA, 'pwd')).toContain(`${rig.home}/`);
    expect(await sh(onB, 'pwd')).toContain(`${homeB}/`);
  });

  test('when all are full, a workspace fails in the time that it chose, or waits for room and says why', async () => {
    await expect(rig.open(spec(1))).rejects.toMatchObject({
      code: 'no_capacity',
      message: expect.stringContaining('is full'),
    });
    const waiting = rig.open(spec());
    await until(() => rig.warnings.some((warning) => warning.includes('No host can take')));
    await alsoOnA.destroy();
    alsoOnA = await waiting;
    expect((await alsoOnA.status()).host).toBe(hostA);
    await alsoOnA.destroy();
  });

  test('a sibling takes over mid-command, and a rolling restart under load fails no call', async () => {
    const { workdir } = await onA.status();
    const long = bash(onA, `echo start >> starts; ${awaitFile('go')}; echo done`);
    await until(() => existsSync(path.join(workdir, 'starts')));
    let rolling = true;
    const load = [onA, onB].map(async (ws) => {
      let count = 0;
      while (rolling) await sh(ws, `echo ${++count} >> lines; sleep 0.3`);
      await sh(ws, `seq ${count} | cmp - lines`);
    });
    const [first, second] = workersOfA();
    await first.kill('SIGKILL');
    await rig.startWorker();
    await second.kill('SIGTERM');
    rolling = false;
    await Promise.all(load);
    writeFileSync(path.join(workdir, 'go'), '');
    expect((await long).text).toBe('done\n');
    expect(readFileSync(path.join(workdir, 'starts'), 'utf8')).toBe('start\n');
  });

  test('a host that is down shows, and its workspace is restored elsewhere and released on its return', async () => {
    const pid = Number(await sh(onB, 'echo kept > file; sleep 600 > /dev/null 2>&1 & echo $!'));
    const { workdir } = await onB.status();
    await onB.snapshot();
    await workerB.kill();
    const idle = await until(async () => (await onB.status()).outage, 150_000);
    expect(idle).toMatchObject({
      code: 'host_unavailable',
      message: expect.stringContaining(workerB.hostId),
    });
    expect((await onA.status()).outage).toBeUndefined();

    const patient = bash(onB, 'touch late');
    await expect(bash(onB, 'true', { outageTimeoutMs: 1 })).rejects.toMatchObject({
      code: 'host_unavailable',
    });
    await onB.restore(undefined, { elsewhere: true });
    expect(await patient).toMatchObject({ state: 'interrupted', metadata: { reason: 'sandbox_lost' } });
    expect(await sh(onB, 'cat file')).toBe('kept\n');
    expect(await onB.status()).toMatchObject({ host: hostA });

    expect(isAlive(pid)).toBe(true);
    await startB();
    await until(() => !isAlive(pid));
    expect(existsSync(path.join(workdir, 'late'))).toBe(false);
  }, 300_000);
});
