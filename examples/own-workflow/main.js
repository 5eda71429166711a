// A Temporal worker of your own that serves workspaces too. Start a server, then: node examples/own-workflow/main.js
const { randomUUID } = require('node:crypto');
const { Client } = require('@temporalio/client');
const { NativeConnection, Worker } = require('@temporalio/worker');
const { workspacesPlugin } = require('durable-workspace/worker');

async function main() {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const worker = await Worker.create({
    connection,
    taskQueue: 'scripts',
    workflowsPath: require.resolve('./workflows.js'),
    plugins: [workspacesPlugin({ backends: ['local'] })],
  });

  const output = await worker.runUntil(
    new Client({ connection }).workflow.execute('runScript', {
      workflowId: `script-${randomUUID()}`,
      taskQueue: 'scripts',
      args: ['echo "6 times 7 is $((6 * 7))"', process.env.DWS_TASK_QUEUE],
    }),
  );
  console.log(output);
  await connection.close();
}

void main();
