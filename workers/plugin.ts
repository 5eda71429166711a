import type { WorkerPlugin } from '@temporalio/worker';
import { WorkspaceError } from '../protocol/errors.js';
import { parseWorkerOptions, type WorkerOptions } from './options.js';
import { createWorker, type WorkspaceWorker } from './worker.js';

/** The connection, the namespace and the data converter are those of your worker. */
export type PluginOptions = Omit<WorkerOptions, 'connection' | 'address' | 'namespace' | 'dataConverter'>;

/**
 * Makes a Temporal worker serve workspaces too, for as long as it runs. They keep their own task queues, so your
 * workflow bundle, your slots and your tuning stay as they are. Each worker needs a plugin of its own.
 */
export function workspacesPlugin(options: PluginOptions = {}): WorkerPlugin {
  const { taskQueue } = parseWorkerOptions(options);
  let create: (() => Promise<WorkspaceWorker>) | undefined;
  return {
    name: 'durable-workspace',

    configureWorker(theirs) {
      if (theirs.taskQueue === taskQueue) {
        throw new WorkspaceError(
          'invalid_input',
          `Workspaces use the task queue "${taskQueue}". Give your worker or the plugin another taskQueue.`,
        );
      }
      // The SDK's defaults hold here, and not the environment's, so that both sides reach the same server.
      const { connection, dataConverter, namespace = 'default' } = theirs;
      const address = connection ? undefined : 'localhost:7233';
      create = () => createWorker({ ...options, connection, address, namespace, dataConverter });
      return theirs;
    },

    async runWorker(theirs, next) {
      // Yours starts first, since `runUntil` may shut it down at any moment.
      const running = next(theirs);
      const serving = serve(create?.(), running).finally(() => {
        if (theirs.getState() === 'RUNNING') theirs.shutdown();
      });
      for (const ending of await Promise.allSettled([running, serving])) {
        if (ending.status === 'rejected') throw ending.reason;
      }
    },
  };
}

async function serve(created: Promise<WorkspaceWorker> | undefined, until: Promise<void>): Promise<void> {
  const worker = await created;
  const running = worker?.run();
  void until.catch(() => undefined).then(() => worker?.shutdown());
  await running;
}
