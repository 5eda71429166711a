import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { temporal } from '@temporalio/proto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { workflowCode } from '../../dist/workers/workflow-code.js';
import { proxiesOf } from '../egress/proxies.cjs';
import { docker } from '../support/docker.js';
import { SHOW_CRASH } from '../support/rig.js';
import { until } from '../support/until.js';
import { contentOf } from './work.js';
import { TOKEN } from './world.js';

const { History } = temporal.api.history.v1;

const read = (...parts) =>
  existsSync(path.join(...parts)) ? readFileSync(path.join(...parts), 'utf8') : undefined;

function tally(ids) {
  const counts = new Map();
  for (const id of ids) counts.set(id, (counts.get(id) ?? 0) + 1);
  return (id) => counts.get(id) ?? 0;
}

/** Holds what callers were told against what is on one workspace's disk. It asks nothing of the product. */
export function checkDisk(disk, records) {
  const lines = (...file) => (read(disk, ...file) ?? '').split('\n').filter(Boolean);
  const [starts, ends, notes] = ['starts', 'ends', 'notes'].map((file) => tally(lines(file)));
  const offloads = tally(lines('sessions', 's', 'context.jsonl').map((line) => JSON.parse(line).id));
  const onceAtMost = (count, acknowledged) =>
    count > 1 ? 'started twice' : acknowledged && count === 0 && 'acknowledged, and lost';

  const checks = {
    command({ id, value, exitCode, streams, streamed }) {
      if (starts(id) > 1) return 'started twice';
      if (!value || value.state === 'interrupted') return false;
      if (ends(id) !== 1) return 'a result for a command that did not end';
      const output = `began\n${id}\n`;
      const right =
        value.metadata.exitCode === exitCode &&
        value.text.startsWith(output) &&
        (!streams || streamed === output);
      return !right && 'a wrong result';
    },
    read: ({ id, value }) =>
      value && value.state !== 'interrupted' && !value.text.includes(id) && 'an acknowledged file is missing',
    edit({ id, written, value }) {
      const allowed = !written ? [undefined, 'v'] : value?.state === 'success' ? ['vv'] : ['v', 'vv'];
      return (
        (value?.state === 'error' && 'refused') ||
        (!allowed.includes(read(disk, 'edits', id)) && 'wrong on disk')
      );
    },
    write: ({ id, size, error }) =>
      ![contentOf(id, size), ...(error ? [undefined] : [])].includes(read(disk, 'files', id)) &&
      'torn or lost',
    offload: ({ id, error }) => onceAtMost(offloads(id), !error),
    mcp: ({ id, value }) => onceAtMost(notes(id), value?.state === 'success'),
    skill: ({ id, error }) =>
      !error && read(disk, 'skills', id, 'SKILL.md') === undefined && 'acknowledged, and lost',
    fork: ({ id, copied, error }) => !error && copied !== id && 'the fork lacks an acknowledged file',
  };

  return records.flatMap((record) => {
    // No fault takes a sandbox's disk away, so an interruption is the only error that a caller may get.
    const unexpected = record.error && record.error.code !== 'interrupted' && 'an error';
    const problem = unexpected || checks[record.kind]?.(record);
    return problem
      ? [`${record.kind} ${record.id}: ${problem}: ${JSON.stringify(record).slice(0, 600)}`]
      : [];
  });
}

/** Faults kill and freeze keepers, but none may make one crash. */
export async function findCrash({ service }, id) {
  const { value, error } = await service.request(id, 'callTool', ['Bash', { command: SHOW_CRASH }]);
  return value?.state === 'success' ? [] : [`the keeper of ${id} crashed: ${value?.text ?? error.message}`];
}

const snapshotsIn = (store) =>
  readdirSync(store, { recursive: true }).filter((name) => /^snapshots\/.*\.blob$/.test(name));

/** What the store, the providers and the process table still hold, once every workspace is destroyed. */
export async function findLeaks(world) {
  const engine = (...args) => docker('--host', world.engine.dockerHost, ...args, '--quiet');
  const look = async () =>
    [
      ...readdirSync(path.join(world.rig.home, 'local')),
      ...proxiesOf(world.rig.home).map(() => 'the egress proxy'),
      ...snapshotsIn(world.store),
      (await engine('ps', '--all')).replace(/^\w/, 'container $&'),
      await engine('volume', 'ls'),
      ...world.e2b.sandboxes.map(() => 'an E2B sandbox'),
      ...world.sandboxProcesses().map(({ pid, args }) => `process ${pid}: ${args.slice(-200)}`),
    ].filter(Boolean);
  // A keeper takes a moment to exit.
  await until(async () => (await look()).length === 0, 15_000).catch(() => undefined);
  return (await look()).map((leak) => `leaked: ${leak}`);
}

function saveHistory(history) {
  const runId = history.events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId;
  const file = path.join(tmpdir(), `dws-history-${runId}.json`);
  writeFileSync(file, historyToJSON(history));
  return file;
}

/** Names the request that has waited longest, and leaves its workspace's history in a file. */
export async function describeHanging({ rig, services }) {
  const [job] = services.toSorted((a, b) => b.longestWaitMs - a.longestWaitMs)[0].waiting;
  const file = saveHistory(await rig.handleOf({ id: job.workspaceId }).fetchHistory());
  return `Left hanging: ${JSON.stringify(job).slice(0, 300)}. See ${file}.`;
}

/** Replays every history, and counts the workflow tasks that failed or timed out, by cause. */
export async function replayAll({ rig }) {
  const [problems, setbacks, byRun] = [[], {}, new Map()];
  async function* histories() {
    for await (const one of rig.temporal.workflow.list().intoHistories({ concurrency: 2 })) {
      for (const {
        workflowTaskFailedEventAttributes: failed,
        workflowTaskTimedOutEventAttributes: late,
      } of one.history.events) {
        const cause = late
          ? 'timed out'
          : failed && (failed.failure?.message?.slice(0, 200) ?? `cause ${failed.cause}`);
        if (cause) setbacks[cause] = (setbacks[cause] ?? 0) + 1;
        if (/nondeterminism|workflow machines/i.test(cause))
          problems.push(`${saveHistory(one.history)} has: ${cause}`);
      }
      if (Buffer.from(History.encode(one.history).finish()).includes(TOKEN))
        problems.push(`${saveHistory(one.history)} holds a secret`);
      byRun.set(one.history.events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId, one);
      yield one;
    }
  }
  Runtime.install({ logger: new DefaultLogger('WARN') });
  let replayed = 0;
  for await (const { runId, error } of Worker.runReplayHistories(await workflowCode({}), histories())) {
    replayed++;
    if (error) problems.push(`${saveHistory(byRun.get(runId).history)} does not replay: ${error.message}`);
  }
  return { replayed, setbacks, problems };
}
