import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WithStartWorkflowOperation, type WorkflowHandle } from '@temporalio/client';
import { isRunning } from '../../common/temporal.js';
import { hasCode, WorkspaceError } from '../../protocol/errors.js';
import { workspaceId } from '../../protocol/fields.js';
import { parse } from '../../protocol/parse.js';
import { refusal } from '../../protocol/workspace/lifecycle.js';
import { STATUS_QUERY, WITH_ROUTE, WORKSPACE_WORKFLOW, workflowIdOf } from '../../protocol/names.js';
import type { RoutedStatus, StatusReply, WorkspaceStatus } from '../../protocol/workspace/status.js';
import { withoutEndedCalls } from '../gateway/ended-calls.js';
import { query } from './query.js';
import type { Session } from '../session.js';
import { isPassing, isThrottled, isWorkflowGone, toWorkspaceError } from './errors.js';
import { abortable, watched, type Watch } from './watchdog.js';

const SUMMARY = 'An agent workspace. Send it the signals pause, resume, close or snapshot, with no payload.';
const URGENT_MS = 500;
const THROTTLED_MS = 1000;

interface Sending {
  signal?: AbortSignal;
  /** Starts the workflow if none is running. */
  start?: boolean;
  /** If it is slow to be accepted, it is sent as a signal too, which needs no free slot. It may then arrive twice. */
  urgent?: boolean;
  /** An earlier update of the same request was accepted, so an outage is only warned of. */
  patient?: boolean;
  onAccepted?: () => void;
}

/** The messages to one workspace's workflow, each sent again until it gets through. */
export class Channel {
  private readonly handle: WorkflowHandle;

  /** @throws `invalid_input` if `id` is no workspace id. */
  constructor(
    readonly session: Session,
    readonly id: string,
  ) {
    parse(workspaceId, id, 'workspace id');
    this.handle = session.client.workflow.getHandle(workflowIdOf(id));
  }

  /** Sends an update, and gives its reply. */
  update<Reply>(name: string, args: [unknown, unknown], sending: Sending = {}): Promise<Reply> {
    const { client, taskQueue, turns, lookout } = this.session;
    const { start, urgent, patient, onAccepted } = sending;
    // Temporal answers a repeated update id from memory, whatever the input. So it is not the call id.
    const options = { args, updateId: randomUUID(), waitForStage: 'ACCEPTED' } as const;
    const startWorkflowOperation = () =>
      new WithStartWorkflowOperation(WORKSPACE_WORKFLOW, {
        workflowId: this.handle.workflowId,
        taskQueue,
        workflowIdConflictPolicy: 'USE_EXISTING',
        staticSummary: SUMMARY,
      });

    return this.watched(async (watch) => {
      if (patient) watch.accepted();
      const signal = () => void this.signal(name, args, watch.signal).catch(() => undefined);
      const asSignal = urgent ? setTimeout(signal, URGENT_MS) : undefined;
      const accepted = () => {
        clearTimeout(asSignal);
        watch.accepted();
        onAccepted?.();
      };
      const send = async () => {
        const update = await (start
          ? client.workflow.startUpdateWithStart(name, {
              ...options,
              startWorkflowOperation: startWorkflowOperation(),
            })
          : this.handle.startUpdate(name, options));
        lookout.heardFromWorker();
        // A refusal comes back at once, and is no acceptance.
        const acceptance = setImmediate(accepted);
        return (await update.result().finally(() => clearImmediate(acceptance))) as Reply;
      };
      try {
        const reply = await this.persist(
          watch.signal,
          urgent ? send : () => turns.take(this.id, watch.signal, send),
        );
        accepted();
        return reply;
      } finally {
        clearTimeout(asSignal);
      }
    }, sending.signal);
  }

  /** Unlike an update, a signal is kept for a worker that comes later, and needs no free slot. */
  signal(name: string, args: unknown[], signal: AbortSignal): Promise<void> {
    return this.persist(signal, () => this.handle.signal(name, ...args));
  }

  /** @throws `not_initialized` if no spec was ever accepted. */
  async knownStatus(): Promise<WorkspaceStatus> {
    const { route, ...status } = await this.watched<RoutedStatus>(async ({ signal }) => {
      const last = await this.lastStatus(signal);
      return last ?? this.persist(signal, () => query<RoutedStatus>(this.handle, STATUS_QUERY, WITH_ROUTE));
    });
    if (status.state === 'new') throw refusal(this.id, 'new', (status.outage ?? status.lastError)?.message);
    return route ? withoutEndedCalls(this.session.gateways, status, route) : status;
  }

  /** How the workspace ended, which needs no worker. Undefined while its workflow runs. */
  lastStatus(signal = this.session.signal): Promise<StatusReply | undefined> {
    return this.persist(signal, async () => {
      try {
        const description = await this.handle.describe();
        if (isRunning(description)) return undefined;
        const { status } = description;
        if (status.name === 'COMPLETED') return (await this.handle.result()) as StatusReply;
        throw refusal(this.id, 'new', `Its last workflow was ${status.name.toLowerCase()}.`);
      } catch (error) {
        if (isWorkflowGone(error)) return { id: this.id, state: 'new' };
        throw error;
      }
    });
  }

  private watched<T>(request: (watch: Watch) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return watched(this.session, this.handle.workflowId, request, signal);
  }

  private async persist<T>(signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
    const { client, address } = this.session;
    for (let delayMs = 20; ; delayMs = delayMs < 300 ? delayMs * 2 : Math.min(delayMs + 20, 2000)) {
      try {
        return await abortable(client, signal, attempt);
      } catch (thrown) {
        signal.throwIfAborted();
        if (isWorkflowGone(thrown)) {
          if (!(await this.goesOn(signal))) throw await this.ended(signal);
        } else {
          const error = toWorkspaceError(thrown, address);
          if (!isPassing(thrown) && !hasCode(error, 'busy')) throw error;
          if (isThrottled(thrown)) delayMs = Math.max(delayMs, THROTTLED_MS);
        }
      }
      await sleep(delayMs * (0.5 + Math.random()), undefined, { signal });
    }
  }

  /** Whether a later run has taken over, as after a Reset. The first run of a new workflow has not. */
  private async goesOn(signal: AbortSignal): Promise<boolean> {
    const latest = await abortable(this.session.client, signal, () => this.handle.describe()).catch(
      () => undefined,
    );
    return latest?.status.name === 'RUNNING' && latest.runId !== latest.raw.workflowExecutionInfo?.firstRunId;
  }

  private async ended(signal: AbortSignal): Promise<WorkspaceError> {
    const last = await this.lastStatus(signal);
    // A workflow that runs by now is a new workspace of the same id, and not the one that was asked.
    return refusal(this.id, last?.state ?? 'closed');
  }
}
