// The `durable-workspace/worker` entry.
export type { CustomBackend, CustomSandbox, FoundSandbox, Step } from '../backends/backend.js';
export { keeperArguments, keeperProgram } from '../backends/keeper-program.js';
export type { Link } from '../backends/link.js';
export { linkOverStreams } from '../backends/stream-link.js';
export type { WorkerOptions } from './options.js';
export { workspacesPlugin, type PluginOptions } from './plugin.js';
export { createWorker, type WorkspaceWorker } from './worker.js';
