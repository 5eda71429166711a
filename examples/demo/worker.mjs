// The worker that the demo kills. Its argument is the directory that workspaces may use.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { createWorker } from 'durable-workspace/worker';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { forward: {} } } });
process.on('disconnect', () => process.exit());

const worker = await createWorker({ backends: ['local'], allowDirs: [process.argv[2]] });
process.send('ready');
await worker.run();
