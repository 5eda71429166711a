import path from 'node:path';
import * as z from 'zod';
import { backendTypes, hostPathFields } from '../protocol/backend-specs.js';
import { workspaceId } from '../protocol/fields.js';
import { SUMMARY_MEMO, WORKSPACE_WORKFLOW } from '../protocol/names.js';
import { parse } from '../protocol/parse.js';
import { parseSpec, type WorkspaceSpec } from '../protocol/spec.js';
import { workspaceStates, type WorkspaceSummary } from '../protocol/status.js';
import { Channel } from './channel.js';
import { openSession, type ConnectOptions } from './connect.js';
import { changeState, type LifecycleOptions } from './lifecycle.js';
import type { Session } from './session.js';
import { toWorkspaceError } from './temporal-errors.js';
import { Workspace } from './workspace.js';

const listFilter = z.strictObject({
  state: z.enum(workspaceStates).optional(),
  backend: z.enum(backendTypes).optional(),
  host: z.string().optional(),
});

/** A connection to the workspaces of one Temporal namespace. One is enough for a whole service. */
export class Workspaces {
  private constructor(
    private readonly session: Session,
    private readonly close: () => Promise<void>,
  ) {}

  /** @throws `server_unavailable` if no server answers within 3 s. */
  static async connect(options: ConnectOptions = {}): Promise<Workspaces> {
    const { session, close } = await openSession(options);
    return new Workspaces(session, close);
  }

  /**
   * Creates the workspace, or wakes or reopens it, and resolves once it is ready. Only a new one needs a spec.
   * @throws `spec_conflict` if the spec differs in a field that cannot change. Any other difference is applied.
   */
  async initialize(id: string, spec?: WorkspaceSpec, options?: LifecycleOptions): Promise<Workspace> {
    const channel = this.channelTo(id);
    const resolved = spec === undefined ? undefined : withAbsolutePaths(spec);
    if (resolved !== undefined)
      for (const warning of parseSpec(resolved).warnings) this.session.warn(warning);
    await changeState(channel, 'initialize', resolved, options);
    return new Workspace(channel);
  }

  /** A handle on a workspace. It asks nothing of the server, so the workspace may not exist. */
  get(id: string): Workspace {
    return new Workspace(this.channelTo(id));
  }

  /** The workspaces that still have a workflow, by id. It needs no worker, and may lag a moment behind. */
  async list(filter: z.input<typeof listFilter> = {}): Promise<WorkspaceSummary[]> {
    const wanted = Object.entries(parse(listFilter, filter, 'filter') as Record<string, string | undefined>);
    const { client, taskQueue, address } = this.session;
    const query = `WorkflowType = '${WORKSPACE_WORKFLOW}' AND ExecutionStatus = 'Running'`;
    // While a workflow continues as new, both of its runs may be listed.
    const found = new Map<string, WorkspaceSummary>();
    try {
      for await (const execution of client.workflow.list({ query })) {
        const summary = execution.memo?.[SUMMARY_MEMO] as WorkspaceSummary | undefined;
        if (summary && execution.taskQueue === taskQueue && !found.has(summary.id))
          found.set(summary.id, summary);
      }
    } catch (error) {
      throw toWorkspaceError(error, address);
    }
    return [...found.values()]
      .filter((summary) =>
        wanted.every(([key, value]) => !value || summary[key as keyof WorkspaceSummary] === value),
      )
      .sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  /** Only detaches. Every workspace, and every running call, goes on. */
  disconnect(): Promise<void> {
    return this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.disconnect();
  }

  private channelTo(id: string): Channel {
    return new Channel(this.session, parse(workspaceId, id, 'workspace id'));
  }
}

/** A relative path means something only in this process. The spec is not validated yet, so it may be anything. */
function withAbsolutePaths(spec: WorkspaceSpec): unknown {
  const given = (spec as { backend?: unknown } | null)?.backend;
  if (typeof given !== 'object' || given === null) return spec;
  const backend: Record<string, unknown> = { ...given };
  for (const field of hostPathFields) {
    const value = backend[field];
    if (typeof value === 'string' && value !== '') backend[field] = path.resolve(value);
  }
  return { ...spec, backend };
}
