// A worker in a process of its own, so that tests can kill it. Its options come as JSON.
const { DefaultLogger, Runtime } = require('@temporalio/worker');
const { createWorker } = require('../../dist/workers/index.js');

Runtime.install({ logger: new DefaultLogger('WARN') });
// A test run that dies must not leave workers behind.
process.on('disconnect', () => process.exit(1));

createWorker(JSON.parse(process.argv[2])).then(async (worker) => {
  const stopped = worker.run();
  process.send(worker.hostId);
  process.channel.unref();
  await stopped;
});
