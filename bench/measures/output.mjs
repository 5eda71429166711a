import { setTimeout as sleep } from 'node:timers/promises';
import { Workspaces } from '../../dist/client/index.js';
import { docker, local, sh, withStack } from '../stack.mjs';
import { median, percentile, report, timed } from '../stats.mjs';

const suffixOf = (gateway) => (gateway ? '' : ', no gateway');

/** Each line holds the time at which it was printed. A container has the machine's clock. */
async function lineDelays(ws, seconds) {
  const delays = [];
  let partial = '';
  function onOutput(text) {
    const lines = (partial + text).split('\n');
    partial = lines.pop();
    delays.push(...lines.map((line) => Date.now() - Number(line)));
  }
  await sh(ws, `for n in $(seq ${seconds * 4}); do date +%s%3N; sleep 0.25; done`, { onOutput });
  return delays;
}

const measureOutput = (gateway) => () =>
  withStack(
    async ({ open, temporal }) => {
      const ws = await open(docker);
      await lineDelays(ws, 1);
      const delays = await lineDelays(ws, 60);
      const label = `A line of output reaches the client${suffixOf(gateway)}`;
      const target = gateway && ['<=', 50];
      report(`${label}: median of the first 10 s`, { ours: median(delays.slice(0, 40)), target });
      report(`${label}: median of the last 10 s of 60`, { ours: median(delays.slice(-40)), target });
      report(`${label}: worst of ${delays.length}`, { ours: Math.max(...delays), target });

      const flooded = await open({ ...docker, limits: { historyEvents: 10_000 } });
      await sh(flooded, 'head -c 4500000 /dev/urandom | base64', { onOutput() {} });
      await sleep(3000);
      const query = `WorkflowId = 'workspace:${flooded.id}'`;
      let bytes = 0;
      for await (const { workflowId, runId } of temporal.workflow.list({ query }))
        bytes += (await temporal.workflow.getHandle(workflowId, runId).describe()).historySize;
      report(`History for 6 MB of streamed output${suffixOf(gateway)}`, {
        ours: bytes / 1000,
        unit: 'kB',
        target: gateway && ['<=', 100],
      });
    },
    { gateway },
  );

export const output = measureOutput(true);
export const outputWithoutGateway = measureOutput(false);

/** Each client has a connection of its own, or they share a `Client` that retries as Temporal's SDK does. */
const measureBurst = (ownConnections) => () =>
  withStack(async ({ open, temporal, env }) => {
    const way = ownConnections ? { address: env.TEMPORAL_ADDRESS } : { client: temporal };
    const connect = () => Workspaces.connect({ ...way, gateway: { key: env.DWS_GATEWAY_KEY } });
    const [asker, ...clients] = await Promise.all([1, 2, 3, 4, 5].map(connect));
    const ws = asker.get((await open(local)).id);
    const command = 'for n in $(seq 8); do echo $n; sleep 1; done';
    let over = false;
    const calls = Promise.all(
      clients.flatMap((client) =>
        Array.from({ length: 40 }, () => sh(client.get(ws.id), command, { onOutput() {} })),
      ),
    ).finally(() => (over = true));
    const times = [];
    for (; !over; await sleep(100)) times.push(await timed(() => ws.status()));
    await calls;
    await Promise.all([asker, ...clients].map((client) => client.disconnect()));
    report('`status` beside 160 streamed commands, median', { ours: percentile(times, 0.5) });
    report(`The same, worst of ${times.length}`, { ours: Math.max(...times), target: ['<=', 1000] });
  });

export const burst = measureBurst(false);
export const burstOnOwnConnections = measureBurst(true);
