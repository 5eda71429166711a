import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { buildRelease } from '../support/release.js';
import { BREACHES, buildWithBreaches } from './breaches.js';
import { checkDisk, describeHanging, findCrash, findLeaks, replayAll } from './checker.js';
import { faultsOf } from './faults.js';
import { Conversation } from './scenes/conversation.js';
import { Egress } from './scenes/egress.js';
import { FrailHost } from './scenes/frail-host.js';
import { Pool } from './scenes/pool.js';
import { Streams } from './scenes/streams.js';
import { Undo } from './scenes/undo.js';
import { Upheaval } from './upheaval.js';
import { WEIGHTS, workOf } from './work.js';
import { World } from './world.js';

const setting = (name, fallback) => Number(process.env[`CHAOS_${name}`] ?? fallback);
const [SEED, CALLS, FAULTS] = [setting('SEED', 1), setting('CALLS', 10_000), setting('FAULTS', 1000)];
const RELEASE = process.env.CHAOS_RELEASE;
const BREACHED = process.env.CHAOS_BREACH?.split(',');
/** They test what 0.1.0 lacks. */
const SCENES = RELEASE ? [] : [Undo, Streams, Pool, Egress, Conversation, FrailHost];
const BACKENDS = ['local', 'docker', 'e2b'];
const [WORKSPACES_EACH, CALLERS_EACH] = [3, 2];
const UPHEAVALS = 2;
const STATUS_EVERY_MS = 500;
const SHAKE_EVERY_MS = 4000;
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

const world = new World();
const [random, faultRandom] = [randomFrom(SEED), randomFrom(SEED + 1)];
const scenes = SCENES.map((Scene) => new Scene(world, random));
afterAll(() => Promise.all(scenes.map((scene) => scene.stop())).finally(() => world.stop()), 300_000);

test(`seed ${SEED}: ${FAULTS} faults over ${CALLS} calls`, async () => {
  const { root } = world.rig;
  await world.start({
    release: RELEASE && (await buildRelease(RELEASE, root)),
    breached: BREACHED && (await buildWithBreaches(BREACHED, root)),
  });
  const workspaces = [];
  for (const type of BACKENDS)
    for (let n = 0; n < WORKSPACES_EACH; n++) workspaces.push({ ...(await world.open(type)), records: [] });

  const upheavals = Array.from({ length: UPHEAVALS }, () => new Upheaval(world, random));
  await Promise.all([...upheavals, ...scenes].map((one) => one.open()));
  const work = workOf(world, random);
  const faults = Object.assign(
    faultsOf(world, faultRandom, upheavals),
    ...scenes.map((scene) => scene.faults),
  );
  const inflicted = Object.fromEntries(Object.keys(faults).map((name) => [name, 0]));
  const chosen = Object.entries(faults).filter(([name]) => name.includes(process.env.CHAOS_ONLY ?? ''));
  const weights = Object.fromEntries(chosen.map(([name, [weight]]) => [name, weight]));
  let [sent, faulted, finished] = [0, 0, false];

  // The callers go on until the last fault, and the faults keep pace with them.
  async function caller(ws) {
    while (!finished && (sent < CALLS || faulted < FAULTS)) {
      const [kind, id] = [random.weighted(WEIGHTS), `c${String(sent++).padStart(6, '0')}`];
      ws.records.push({ kind, id, ...(await work[kind](ws, id)) });
    }
  }
  const [problems, shaken] = [[], {}];
  // No fault lasts as long as a client waits, so any error here is a false alarm.
  async function dashboard({ id }) {
    for (; !finished; await sleep(STATUS_EVERY_MS)) {
      const { error } = await world.service.request(id, 'status', [], { once: true });
      if (error) problems.push(`status of ${id}: ${JSON.stringify(error)}`);
    }
  }
  async function callAmongSteps(ws) {
    for (; !finished; await sleep(100)) await ws.call(`u${sent++}`);
  }
  async function shake(ws) {
    for (let n = 0; !finished; await sleep(random.below(SHAKE_EVERY_MS))) {
      const step = await ws.shake(`step-${n++}`);
      shaken[step] = (shaken[step] ?? 0) + 1;
    }
  }
  async function play(scene) {
    for (let n = 1; !finished; await sleep(scene.paceMs)) await scene.step(n++);
  }
  const others = [
    ...scenes.map(play),
    ...workspaces.map(dashboard),
    ...upheavals.flatMap((ws) => [callAmongSteps(ws), callAmongSteps(ws), shake(ws)]),
  ];
  const callers = Promise.all(
    workspaces.flatMap((ws) => Array.from({ length: CALLERS_EACH }, () => caller(ws))),
  ).finally(() => (finished = true));
  while (!finished && world.longestWaitMs < HANGING_MS) {
    await sleep(20);
    if (faulted === FAULTS || faulted / FAULTS >= sent / CALLS) continue;
    const name = faultRandom.weighted(weights);
    if ((await faults[name][1]()) === false) continue;
    inflicted[name]++;
    if (++faulted % 50 === 0) process.stderr.write(`${faulted} faults, ${sent} calls\n`);
  }
  finished = true;
  let settled = false;
  const all = Promise.all([callers, ...others, ...world.unfinished]).finally(() => (settled = true));
  while (!settled && world.longestWaitMs < HANGING_MS) await sleep(20);
  if (!settled) throw new Error(await describeHanging(world));
  await all;

  for (const ws of upheavals) problems.push(...ws.check());
  await Promise.all(scenes.map((scene) => scene.finish()));
  problems.push(...scenes.flatMap((scene) => scene.problems));
  for (const { disk, records } of workspaces) problems.push(...checkDisk(disk, records));
  for (const { id } of workspaces) problems.push(...(await findCrash(world, id)));
  await Promise.all([...workspaces, ...upheavals].map(({ id }) => world.service.request(id, 'destroy', [])));
  const { problems: unreplayable, ...histories } = await replayAll(world);
  problems.push(...unreplayable, ...(await findLeaks(world)));

  const records = workspaces.flatMap((ws) => ws.records);
  const interrupted = records.filter(({ value, error }) => error ?? value?.state === 'interrupted').length;
  const summary = {
    calls: records.length,
    interrupted,
    callsAmongSteps: upheavals.reduce((sum, { records }) => sum + records.length / 2, 0),
    steps: shaken,
    ...Object.fromEntries(scenes.map((scene) => [scene.constructor.name, scene.counts])),
    faults: faulted,
    inflicted,
    ...histories,
    violations: problems.length,
  };
  process.stderr.write(`${JSON.stringify(summary, null, 2)}\n`);
  if (!BREACHED) return expect(problems.slice(0, 20)).toEqual([]);
  const unnoticed = BREACHED.filter(
    (name) => !problems.some((problem) => BREACHES[name].seenAs.test(problem)),
  );
  expect(unnoticed).toEqual([]);
}, 7_200_000);
