import type { Message, ToolResultBlock } from '../protocol/offload.js';

/** Where an agent puts what no longer fits in its context. Each method gives the file's path, as the agent sees it. */
export interface Offloader {
  offloadContext(sessionId: string, messages: Message[]): Promise<string>;
  offloadToolResult(sessionId: string, block: ToolResultBlock): Promise<string>;
}
