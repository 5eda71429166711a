// The `durable-workspace/worker` entry.
export type { WorkerOptions } from './options.js';
export { createWorker, type WorkspaceWorker } from './worker.js';
