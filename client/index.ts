// The `durable-workspace` entry. All that it exports is promised for good, and it loads no worker or native code.
export { WorkspaceError, type ErrorCode } from '../protocol/errors.js';
export type { Transfer } from '../protocol/files.js';
export type { McpServer, McpStatus } from '../protocol/mcp.js';
export type { Message, MessageBlock, ToolResultBlock } from '../protocol/offload.js';
export type { CallRecord } from '../protocol/operations.js';
export type { AddedSkill, Skill } from '../protocol/skills.js';
export type { GcOptions, GcReport } from '../protocol/gc.js';
export type { Snapshot } from '../protocol/snapshots.js';
export type { WorkspaceSpec } from '../protocol/spec.js';
export type { Progress, WorkspaceState, WorkspaceStatus, WorkspaceSummary } from '../protocol/status.js';
export type { ContentBlock, ToolDefinition, ToolResult } from '../protocol/tool-results.js';
export type { ConnectOptions } from './connect.js';
export type { DownloadOptions, UploadOptions } from './files.js';
export type { LifecycleOptions } from './lifecycle.js';
export type { Offloader } from './offloader.js';
export { Workspace, type AttachOptions, type CallOptions } from './workspace.js';
export { Workspaces } from './workspaces.js';
