import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { localPeers } from '../peers.mjs';
import { docker, local, sh, startProcess, withStack } from '../stack.mjs';
import { report, timed } from '../stats.mjs';

/** The worker that follows a command is killed half a second before its end, with a sibling running. */
export const takeover = () =>
  withStack(async ({ open, startWorker, worker: first }) => {
    const ws = await open(docker);
    const delays = [];
    for (let [round, worker] = [0, first]; round < 5; round++) {
      const release = `until [ -e go-${round} ]; do sleep 0.02; done`;
      const result = sh(ws, `${release}; sleep 0.5`);
      const sibling = await startWorker();
      await sh(ws, `touch go-${round}`);
      delays.push((await timed(() => Promise.all([worker.kill(), result]))) - 500);
      worker = sibling;
    }
    report('Result delayed by a killed worker, worst of 5', {
      ours: Math.max(...delays) / 1000,
      unit: 's',
      target: ['<=', 5],
    });
  });

/** The caller is killed in the middle of a command, and a new one asks for the same again. */
export const callerCrash = () =>
  withStack(async ({ open, home, env }) => {
    const { id } = await open(local);
    for (const name of ['ours', ...Object.keys(localPeers)]) {
      const [starts, result] = ['starts', 'result'].map((file) => path.join(home, `${name}.${file}`));
      const command = `echo $$ >> ${starts}; sleep 2; echo $$`;
      const caller = () => startProcess('./caller.mjs', [name, id, command, result], env);

      const doomed = await caller();
      while (!existsSync(starts)) await sleep(20);
      await doomed.kill();
      const retry = await caller();
      while (!existsSync(result)) await sleep(20);
      await retry.kill();

      const runs = readFileSync(starts, 'utf8').trim().split('\n');
      const lost = runs.filter((pid) => pid !== readFileSync(result, 'utf8').trim());
      report(`Caller killed and retried: ${name}`, {
        ours: `starts: ${runs.length}, results lost: ${lost.length}`,
      });
    }
  });
