// The `durable-workspace` entry. All that it exports is promised for good, and it loads no worker or native code.
export { WorkspaceError, type ErrorCode } from '../protocol/errors.js';
export type { McpServer, McpStatus } from '../protocol/mcp.js';
export type { CallRecord } from '../protocol/operations.js';
export type { WorkspaceSpec } from '../protocol/spec.js';
export type { Progress, WorkspaceState, WorkspaceStatus, WorkspaceSummary } from '../protocol/status.js';
export type { ContentBlock, ToolDefinition, ToolResult } from '../protocol/tool-results.js';
export type { ConnectOptions } from './connect.js';
export type { LifecycleOptions } from './lifecycle.js';
export { Workspace, type AttachOptions, type CallOptions } from './workspace.js';
export { Workspaces } from './workspaces.js';
