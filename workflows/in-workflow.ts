// The `durable-workspace/in-workflow` entry, for users' own workflows.
export { workspace, type WorkflowWorkspace } from './handle.js';
