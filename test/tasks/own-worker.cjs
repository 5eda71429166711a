// A user's worker with the plugin, and with an offloader of its own.
const { appendFileSync } = require('node:fs');
const { DefaultLogger, NativeConnection, Runtime, Worker } = require('@temporalio/worker');
const { workspacesPlugin } = require('durable-workspace/worker');

Runtime.install({ logger: new DefaultLogger('WARN') });
process.on('disconnect', () => process.exit(1));

const { offloadFile, ...options } = JSON.parse(process.argv[2]);
async function offload(sessionId, what) {
  appendFileSync(offloadFile, JSON.stringify([sessionId, what]));
  return 'the-archive';
}

async function main() {
  const offloader = () => ({ offloadContext: offload, offloadToolResult: offload });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
    taskQueue: `own-${process.env.DWS_TASK_QUEUE}`,
    workflowsPath: require.resolve('./own-workflows.js'),
    plugins: [workspacesPlugin({ ...options, offloader })],
  });
  const stopped = worker.run();
  process.send('own');
  process.channel.unref();
  await stopped;
}

void main();
