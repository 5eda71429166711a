import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { startDevServer } from '../../workers/dev-server.js';
import { cliOf } from '../support/cli.js';
import { Rig, sh } from '../support/rig.js';
import { until } from '../support/until.js';

// A search attribute is removed here, so these tests have a server of their own.
const directory = mkdtempSync(path.join(tmpdir(), 'dws-temporal-'));
const rig = new Rig();
let server;

beforeAll(async () => {
  server = await startDevServer({ directory });
  await rig.start({ address: server.address, worker: { backends: ['local'] } });
});
afterAll(async () => {
  await rig.stop().finally(() => server.stop());
  rmSync(directory, { recursive: true });
});

test('without one search attribute the others are set, and doctor says how to add it', async () => {
  const count = async (query) => (await rig.temporal.workflow.count(query)).count;
  await rig.temporal.connection.operatorService.removeSearchAttributes({
    namespace: 'default',
    searchAttributes: ['dwsHost'],
  });
  await until(() =>
    count("dwsHost = 'x'").then(
      () => false,
      () => true,
    ),
  );

  expect(await sh(await rig.open(), 'echo alive')).toBe('alive\n');
  await until(async () => (await count("dwsState = 'ready'")) === 1);
  const { stdout } = await cliOf(rig)(['doctor'], { env: { DOCKER_HOST: `unix://${directory}/none` } });
  expect(stdout).toMatch(/search-attribute create .* --namespace default --name dwsHost --type Keyword$/m);
});

test('a host that lacks the backend leaves a workspace to one that has it', async () => {
  await rig.startWorker({ home: path.join(rig.root, 'other'), backends: ['e2b'] });
  await until(async () => {
    const ws = await rig.open();
    expect((await ws.status()).host).toBe(rig.workers[0].hostId);
    const { events } = await rig.handleOf(ws).fetchHistory();
    return events.some(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'dwsPlace',
    );
  });
});
