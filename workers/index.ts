// The `durable-workspace/worker` entry.
export type { WorkerOptions } from './options.js';
export { workspacesPlugin, type PluginOptions } from './plugin.js';
export { createWorker, type WorkspaceWorker } from './worker.js';
