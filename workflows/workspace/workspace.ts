import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import { toErrorData, type WorkspaceError } from '../../protocol/errors.js';
import { refusal } from '../../protocol/lifecycle.js';
import { SUMMARY_MEMO, WORKFLOW_ID_PREFIX } from '../../protocol/names.js';
import type { StatusReply, WorkspaceSummary } from '../../protocol/status.js';
import type { State } from './machine.js';
import { now, type SandboxRecord, type WorkspaceRecord } from './record.js';
import { Sandbox } from './sandbox.js';

/** The record, and the few ways to read and change it that calls and lifecycle steps share. */
export class Workspace {
  readonly id: string;

  constructor(readonly record: WorkspaceRecord) {
    const { workflowId } = workflowInfo();
    this.id = workflowId.startsWith(WORKFLOW_ID_PREFIX)
      ? workflowId.slice(WORKFLOW_ID_PREFIX.length)
      : workflowId;
  }

  /** @throws `not_initialized` if there is none. */
  get sandbox(): Sandbox {
    if (!this.record.sandbox) throw this.refusal();
    return this.handleOn(this.record.sandbox);
  }

  handleOn(sandbox: SandboxRecord): Sandbox {
    return new Sandbox(this.id, this.record, sandbox);
  }

  enter(state: State, reason?: string): void {
    const changed = state !== this.record.state;
    this.record.state = state;
    this.record.reason = reason;
    const status = this.status();
    if (!changed || status.state === 'new') return;
    const summary: WorkspaceSummary = {
      id: this.id,
      state: status.state,
      backend: status.backend,
      host: status.host,
    };
    upsertMemo({ [SUMMARY_MEMO]: summary });
  }

  refusal(): WorkspaceError {
    return refusal(this.id, this.record.state, this.record.reason);
  }

  noteError(operation: string, error: unknown): void {
    this.record.lastError = { operation, ...toErrorData(error), at: now() };
  }

  status(): StatusReply {
    const { state, reason, sandbox, calls, queue, outage, lastError, warnings } = this.record;
    if (state === 'new' || !sandbox) return { id: this.id, state: 'new', lastError };
    return {
      id: this.id,
      state,
      reason,
      backend: sandbox.spec.backend.type,
      host: sandbox.placement.host,
      sandbox: sandbox.name,
      workdir: sandbox.workdir,
      spec: sandbox.spec,
      calls: calls.map(({ callId, name, summary, startedAt }) => ({ callId, name, summary, startedAt })),
      pending: queue.map(({ operation }) => operation),
      outage,
      lastError,
      warnings,
    };
  }
}
