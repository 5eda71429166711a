import { callId as callIdSchema } from '../protocol/fields.js';
import { refusal } from '../protocol/lifecycle.js';
import type { McpServer, McpStatus } from '../protocol/mcp.js';
import type { CallRecord } from '../protocol/operations.js';
import { parse } from '../protocol/parse.js';
import type { WorkspaceStatus } from '../protocol/status.js';
import type { ToolDefinition, ToolResult } from '../protocol/tool-results.js';
import type { Channel } from './channel.js';
import { changeState, type LifecycleOptions } from './lifecycle.js';
import { collect, perform, runOperation, toToolResult } from './operations.js';
import { checkOptions } from './options.js';

export interface AttachOptions {
  /** Cancels the call and kills its command. The result is then `interrupted`, with the output so far. */
  signal?: AbortSignal;
  /** Gets a command's output as it comes, from its start. */
  onOutput?: (text: string) => void;
}

export interface CallOptions extends AttachOptions {
  /** A call with an id that was used before gets the first result, and starts nothing. The default is a new id. */
  callId?: string;
}

/**
 * A handle on one workspace. It holds no state, so any number of processes may use the same workspace at once.
 * Every method throws `WorkspaceError`, and nothing else.
 */
export class Workspace {
  readonly id: string;

  /** @internal */
  constructor(private readonly channel: Channel) {
    this.id = channel.id;
  }

  /** Runs a tool, at most once for its `callId`. A tool that fails gives a result, and does not throw. */
  async callTool(name: string, input: unknown = {}, options: CallOptions = {}): Promise<ToolResult> {
    checkOptions(options, 'callId', 'signal', 'onOutput');
    const ending = await runOperation(this.channel, 'callTool', { name, input }, options);
    return toToolResult(ending, ending.callId);
  }

  async listTools(): Promise<ToolDefinition[]> {
    return (await perform(this.channel, 'listTools', {})).value;
  }

  /** The latest calls, running or finished, oldest first. The default `limit` is 200. */
  async listCalls(filter: { limit?: number } = {}): Promise<CallRecord[]> {
    return (await perform(this.channel, 'listCalls', filter)).value;
  }

  /**
   * Waits for a call that any process started, and gives its result.
   * @throws `not_found` if there is no such call.
   */
  async attachCall(callId: string, options: AttachOptions = {}): Promise<ToolResult> {
    checkOptions(options, 'signal', 'onOutput');
    return this.join('attachCall', callId, options);
  }

  /** Cancels a call and kills all that it started. A call that has ended already keeps its result. */
  async cancelCall(callId: string): Promise<ToolResult> {
    return this.join('cancelCall', callId, {});
  }

  /**
   * Saves an MCP server in `.mcp`, and connects to it. Adding the same server again changes nothing.
   * One that cannot connect is saved too: the result is then `failed`, with the error, and a warning is given.
   * @throws `already_exists` if the name has another configuration.
   */
  async addMcp(server: McpServer, options: Pick<CallOptions, 'callId'> = {}): Promise<McpStatus> {
    checkOptions(options, 'callId');
    const { value: status } = await perform(this.channel, 'addMcp', server, options);
    if (status.error !== undefined)
      this.channel.session.warn(
        `The MCP server "${status.name}" is saved, but does not work. ${status.error}`,
      );
    return status;
  }

  /**
   * Takes an MCP server out of `.mcp`, and ends all its processes.
   * @throws `not_found` if there is no such server.
   */
  async removeMcp(name: string, options: Pick<CallOptions, 'callId'> = {}): Promise<void> {
    checkOptions(options, 'callId');
    await perform(this.channel, 'removeMcp', { name }, options);
  }

  /** The MCP servers, each with its state and its tools. Secrets appear as references. */
  async listMcps(): Promise<McpStatus[]> {
    return (await perform(this.channel, 'listMcps', {})).value;
  }

  /** Does not wake a paused workspace. */
  async status(): Promise<WorkspaceStatus> {
    const status = await this.channel.status();
    if (status.state === 'new') throw refusal(this.id, 'new', status.lastError?.message);
    return status;
  }

  /** Waits until no call is running, and pauses the sandbox. Any call wakes it. */
  async pause(options?: LifecycleOptions): Promise<void> {
    await changeState(this.channel, 'pause', {}, options);
  }

  /** Wakes a paused workspace, reopens a closed one, retries a failed one, and accepts the loss of a lost one. */
  async resume(options?: LifecycleOptions): Promise<void> {
    await changeState(this.channel, 'resume', {}, options);
  }

  /** Cancels the running calls, ends all processes and releases the sandbox. Closing again does nothing. */
  async close(options?: LifecycleOptions): Promise<void> {
    await changeState(this.channel, 'close', {}, options);
  }

  /** Closes the workspace and deletes its data. A directory that you named is never deleted. */
  async destroy(options?: LifecycleOptions): Promise<void> {
    await changeState(this.channel, 'destroy', {}, options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private async join(
    name: 'attachCall' | 'cancelCall',
    callId: string,
    options: AttachOptions,
  ): Promise<ToolResult> {
    parse(callIdSchema, callId, 'call id');
    return toToolResult(await collect(this.channel, { name, input: callId }, { ...options, callId }), callId);
  }
}
