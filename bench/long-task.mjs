// Runs one agent task of many steps against a scripted model, and prints the size of each run's history.
// Usage: node bench/long-task.mjs [steps]
import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { local, withStack } from './stack.mjs';

const steps = Number(process.argv[2] ?? 1000);
const bash = {
  id: 'call_0',
  type: 'function',
  function: { name: 'Bash', arguments: '{"command": "seq 500"}' },
};
const asked = { steps: 0, summaries: 0 };

const server = http.createServer(async (request, response) => {
  const { tools } = await json(request);
  asked[tools ? 'steps' : 'summaries']++;
  const message = tools && asked.steps < steps ? { tool_calls: [bash] } : { content: 'Done.' };
  response.end(JSON.stringify({ choices: [{ message, finish_reason: 'stop' }] }));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

await withStack(async ({ temporal, open }) => {
  const workspace = await open(local);
  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  const began = performance.now();
  const task = await workspace.runTask({ prompt: 'Count.', model: 'scripted', baseUrl, maxSteps: steps });
  const result = await task.result();
  if (result.status !== 'succeeded') throw new Error(result.error?.message);
  const seconds = (performance.now() - began) / 1000;

  const historyBytes = [];
  for (let runId; runId !== '';) {
    const handle = temporal.workflow.getHandle(`dws-task:${workspace.id}:${task.id}`, runId);
    historyBytes.unshift((await handle.describe()).historySize);
    const [started] = (await handle.fetchHistory()).events;
    runId = started.workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? '';
  }
  console.log({ ...asked, seconds, messages: (await task.transcript()).length, historyBytes });
}).finally(() => server.close());
