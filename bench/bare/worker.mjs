import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: 'bare',
  workflowsPath: fileURLToPath(new URL('workflow.cjs', import.meta.url)),
  activities: { nothing: async () => undefined },
});
process.send('ready');
await worker.run();
