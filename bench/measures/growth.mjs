import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mapValues } from '../peers.mjs';
import { keeperStatus, local, megabytesIn, residentMb, sh, withStack } from '../stack.mjs';
import { interleaved, median, report, timed } from '../stats.mjs';

async function inParallel(total, width, work) {
  let next = 0;
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (next < total) await work(next++);
    }),
  );
}

/** The median of `old`'s next hundred operations, against that of a workspace that has had `young` of them. */
async function againstYoung(label, open, old, operation, young) {
  const fresh = await open(local);
  for (let n = 0; n < young; n++) await operation(fresh);
  const times = await interleaved(
    { ours: () => operation(old), other: () => operation(fresh) },
    { rounds: 100 },
  );
  report(label, { ...mapValues(times, median), target: ['<=', 1.2] });
}

export const longLife = () =>
  withStack(async ({ open, temporal }) => {
    // Not a call that only reads, which would leave no history.
    const bash = (ws) => sh(ws, 'true');
    const old = await open(local);
    let longest = 0;
    await inParallel(9950, 5, async (n) => {
      await bash(old);
      if (n % 50 === 0)
        longest = Math.max(
          longest,
          (await temporal.workflow.getHandle(`workspace:${old.id}`).describe()).historyLength,
        );
    });
    await againstYoung('10,000th call against the 100th', open, old, bash, 50);
    report('Longest history in those calls', { ours: longest, unit: 'events' });
  });

export const offload = () =>
  withStack(async ({ open }) => {
    const message = {
      name: 'agent',
      role: 'assistant',
      content: [{ type: 'text', text: 'x'.repeat(10_000) }],
    };
    const append = (ws) => ws.offloadContext('session', [message]);
    const old = await open(local);
    await inParallel(1950, 5, () => append(old));
    await againstYoung('2,000th append of 10 kB against the 100th', open, old, append, 50);
  });

export const transfer = () =>
  withStack(async ({ open, home, worker }) => {
    const ws = await open(local);
    const file = path.join(home, 'large');
    execFileSync('sh', ['-c', 'head -c 500000000 /dev/urandom > "$0"', file]);
    const memory = async (field) => ({
      client: residentMb(process.pid, field),
      worker: residentMb(worker.pid, field),
      keeper: megabytesIn(await keeperStatus(ws), field),
    });
    // Writing 5 there resets a process's peak to what it holds now.
    for (const pid of [process.pid, worker.pid])
      execFileSync('sh', ['-c', `echo 5 > /proc/${pid}/clear_refs`]);
    const before = await memory('VmRSS');
    await ws.upload(file, 'large');
    await ws.download('large', `${file}.back`);
    execFileSync('cmp', [file, `${file}.back`]);
    for (const [name, peak] of Object.entries(await memory('VmHWM'))) {
      report(`Extra memory for 500 MB up and down: ${name}`, {
        ours: peak - before[name],
        unit: 'MB',
        target: ['<=', 150],
      });
    }
  });

const FLEET = 10_000;
/** The histories of this many, spread evenly over the fleet, are watched. */
const WATCHED = 200;
/** Making the fleet can take an hour, after which the default would stop each of them. */
const RESTING = { ...local, lifecycle: { stopAfterIdleMs: null } };

/**
 * Each is really opened and paused, so that whatever the worker keeps of that is counted. They are not destroyed
 * one by one: a paused local workspace has no process, and goes with the stack's directory.
 */
const pauseMany = ({ workspaces }, count) =>
  inParallel(count, 8, async (n) => (await workspaces.initialize(`idle-${n}`, RESTING)).pause());

/** A call beside the fleet takes turns with one on a stack that has 100 paused workspaces. */
const withTwoStacks = (work) => withStack((small) => withStack((large) => work(large, small)));

export const fleet = () =>
  withTwoStacks(async (large, small) => {
    const { workspaces, temporal, worker } = large;
    const size = FLEET.toLocaleString('en');
    await pauseMany(small, 100);
    await pauseMany(large, FLEET);
    await sleep(5000);
    const [ours, other] = [await large.open(local), await small.open(local)];
    const times = await interleaved(
      { ours: () => sh(ours, 'echo hi'), other: () => sh(other, 'echo hi') },
      { rounds: 200, warmUp: 200 },
    );
    report(`A call beside ${size} paused workspaces, against 100`, {
      ...mapValues(times, median),
      target: ['<=', 1.2],
    });
    report(`Worker with ${size} paused workspaces`, {
      ours: residentMb(worker.pid),
      unit: 'MB',
      target: ['<=', 569],
    });

    async function events() {
      let total = 0;
      await inParallel(WATCHED, 4, async (n) => {
        const id = `idle-${Math.floor((n * FLEET) / WATCHED)}`;
        const { historyLength } = await temporal.workflow.getHandle(`workspace:${id}`).describe();
        total += historyLength;
      });
      return total;
    }
    const before = await events();
    await sleep(10_000);
    report(`New history of ${WATCHED} of them in 10 idle seconds`, {
      ours: (await events()) - before,
      unit: 'events',
      target: ['<=', 0],
    });

    const wakes = [];
    for (let n = 0; n < 9; n++) wakes.push(await timed(() => sh(workspaces.get(`idle-${n}`), 'echo hi')));
    report('First result from one that the worker no longer has in memory', { ours: median(wakes) });
    for (let n = 0; n < wakes.length; n++) await workspaces.get(`idle-${n}`).destroy();
  });
