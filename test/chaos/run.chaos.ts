import { readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import fc from 'fast-check';
import { checkDisk, describeHanging, findLeaks, replayAll } from './checker.js';
import { faultsOf } from './faults.js';
import { WEIGHTS, workOf } from './work.js';
import { World } from './world.js';

const setting = (name, fallback) => Number(process.env[`CHAOS_${name}`] ?? fallback);
const [SEED, CALLS, FAULTS] = [setting('SEED', 1), setting('CALLS', 10_000), setting('FAULTS', 1000)];
const WITHOUT_JOURNAL = setting('NO_JOURNAL', 0) === 1;
const BACKENDS = ['local', 'docker', 'e2b'];
const [WORKSPACES_EACH, CALLERS_EACH] = [3, 2];
const STATUS_EVERY_MS = 500;
/** A request that takes this long is left hanging, and ends the run. */
const HANGING_MS = 120_000;

/** The seed fixes the choices. Timing is the machine's. */
function randomFrom(seed) {
  const numbers = fc.sample(fc.noBias(fc.nat(2 ** 30 - 1)), { seed, numRuns: 100_003 });
  let next = 0;
  const fraction = () => numbers[next++ % numbers.length] / 2 ** 30;
  const below = (bound) => Math.floor(fraction() * bound);
  function weighted(weights) {
    let left = fraction() * Object.values(weights).reduce((a, b) => a + b);
    return Object.keys(weights).find((name) => (left -= weights[name]) < 0);
  }
  return { below, weighted, pick: (list) => list[below(list.length)] };
}

/** Builds a keeper that takes every request for a new call, and returns the variables that make workers use it. */
async function forgetfulKeeper(directory) {
  const outfile = path.join(directory, 'keeper.cjs');
  const lookUp = 'let entry = this.journal.get(callId);';
  const forget = ({ path: file }) => {
    const source = readFileSync(file, 'utf8');
    expect(source).toContain(lookUp);
    return {
      contents: source.replace(lookUp, 'let entry = request ? undefined : this.journal.get(callId);'),
      loader: 'ts',
    };
  };
  const plugins = [
    { name: 'forget', setup: ({ onLoad }) => onLoad({ filter: /keeper.keeper\.ts$/ }, forget) },
  ];
  await build({
    entryPoints: [path.join(__dirname, '../../keeper/main.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    plugins,
  });
  return { DWS_CHAOS_KEEPER: outfile, NODE_OPTIONS: `--require ${path.join(__dirname, 'no-journal.cjs')}` };
}

const world = new World();
afterAll(() => world.stop(), 300_000);

test(`seed ${SEED}: ${FAULTS} faults over ${CALLS} calls`, async () => {
  await world.start(WITHOUT_JOURNAL ? await forgetfulKeeper(world.rig.root) : {});
  const workspaces = [];
  for (const type of BACKENDS)
    for (let n = 0; n < WORKSPACES_EACH; n++) workspaces.push({ ...(await world.open(type)), records: [] });

  const [random, faultRandom] = [randomFrom(SEED), randomFrom(SEED + 1)];
  const [work, faults] = [workOf(world, random), faultsOf(world, faultRandom)];
  const inflicted = Object.fromEntries(Object.keys(faults).map((name) => [name, 0]));
  const weights = Object.fromEntries(Object.entries(faults).map(([name, [weight]]) => [name, weight]));
  let [sent, faulted, finished] = [0, 0, false];

  // The callers go on until the last fault, and the faults keep pace with them.
  async function caller(ws) {
    while (!finished && (sent < CALLS || faulted < FAULTS)) {
      const [kind, id] = [random.weighted(WEIGHTS), `c${String(sent++).padStart(6, '0')}`];
      ws.records.push({ kind, id, ...(await work[kind](ws, id)) });
    }
  }
  // A query can end a workflow task early, or meet a worker that has to replay, so many are sent.
  async function dashboard({ id }) {
    while (!finished) await world.service.request(id, 'status', []).then(() => sleep(STATUS_EVERY_MS));
  }
  const dashboards = workspaces.map(dashboard);
  const callers = Promise.all(
    workspaces.flatMap((ws) => Array.from({ length: CALLERS_EACH }, () => caller(ws))),
  ).finally(() => (finished = true));
  while (!finished && world.service.longestWaitMs < HANGING_MS) {
    await sleep(20);
    if (faulted === FAULTS || faulted / FAULTS >= sent / CALLS) continue;
    const name = faultRandom.weighted(weights);
    if ((await faults[name][1]()) === false) continue;
    inflicted[name]++;
    if (++faulted % 50 === 0) process.stderr.write(`${faulted} faults, ${sent} calls\n`);
  }
  if (!finished) {
    finished = true;
    throw new Error(await describeHanging(world));
  }
  await Promise.all([callers, ...dashboards]);

  const problems = [];
  for (const { disk, records } of workspaces) problems.push(...checkDisk(disk, records));
  await Promise.all(workspaces.map(({ id }) => world.rig.workspaces.get(id).destroy()));
  const { problems: unreplayable, ...histories } = await replayAll(world);
  problems.push(...unreplayable, ...(await findLeaks(world)));

  const records = workspaces.flatMap((ws) => ws.records);
  const interrupted = records.filter(({ value, error }) => error ?? value?.state === 'interrupted').length;
  const summary = {
    calls: records.length,
    interrupted,
    faults: faulted,
    inflicted,
    ...histories,
    violations: problems.length,
  };
  process.stderr.write(`${JSON.stringify(summary, null, 2)}\n`);
  expect(problems.slice(0, 20)).toEqual([]);
}, 7_200_000);
