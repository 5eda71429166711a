import {
  WithStartWorkflowOperation,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
} from '@temporalio/client';
import { isRunning } from '../../common/temporal.js';
import {
  INPUT_MEMO,
  REWOUND_UPDATE,
  SEND_SIGNAL,
  type Resumption,
  type Sent,
} from '../../protocol/agents/conversations.js';
import type { StreamProgress } from '../../protocol/agents/task-steps.js';
import {
  EVENTS_QUERY,
  TASK_WORKFLOW,
  taskWorkflowIdOf,
  type TaskInput,
  type TaskResult,
} from '../../protocol/agents/tasks.js';
import { hasCode, messageOf, WorkspaceError } from '../../protocol/errors.js';
import { workflowIdOf } from '../../protocol/names.js';
import { refusal } from '../../protocol/workspace/lifecycle.js';
import { TaskShelf } from '../../storage/saved-tasks.js';
import { ask, type Asking } from '../temporal/ask.js';
import type { Channel } from '../temporal/channel.js';
import { isWorkflowGone } from '../temporal/errors.js';
import { query } from '../temporal/query.js';
import { requirePoints } from './task-points.js';

/** The requests to one task's workflow. Each is sent until there is an answer. */
export class TaskWorkflow {
  readonly id: string;
  readonly shelf: TaskShelf;
  private readonly handle: WorkflowHandle;

  constructor(
    readonly channel: Channel,
    private readonly taskId: string,
  ) {
    const { client, storage } = channel.session;
    this.id = taskWorkflowIdOf(channel.id, taskId);
    this.handle = client.workflow.getHandle(this.id);
    this.shelf = new TaskShelf(storage, client.options.namespace, this.id);
  }

  describe(asking?: Asking): Promise<WorkflowExecutionDescription> {
    return this.ask(() => this.handle.describe(), asking);
  }

  /** Undefined if it never ran, or Temporal has forgotten it. */
  find(asking?: Asking): Promise<WorkflowExecutionDescription | undefined> {
    return this.describe(asking).catch(unlessNotFound);
  }

  progress(cursor: number, asking?: Asking): Promise<StreamProgress> {
    return this.ask(() => query(this.handle, EVENTS_QUERY, cursor), asking);
  }

  async result(): Promise<TaskResult> {
    try {
      return await this.ask(() => this.handle.result() as Promise<TaskResult>, { patient: true });
    } catch (error) {
      const saved = hasCode(error, 'not_found') && (await this.shelf.find());
      if (saved) return saved.result;
      throw error;
    }
  }

  async cancel(): Promise<TaskResult> {
    await this.ask(() => this.handle.cancel()).catch(unlessNotFound);
    return this.result();
  }

  /** An id can be used only once, so it is not spent on a task that has no worker or no workspace. */
  async start(input: TaskInput, digest: string): Promise<void> {
    await this.checkWorkspace();
    const options = {
      ...this.startOptions(input, digest),
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
    } as const;
    await this.ask(() => this.workflows.start(TASK_WORKFLOW, options).catch(unlessStarted));
  }

  /** One request both signals a turn that runs, and starts one if none does. */
  async send(message: Sent): Promise<void> {
    const description = await this.find();
    let digest = description?.memo?.[INPUT_MEMO] as string | undefined;
    if (!description || !isRunning(description)) {
      if (!description) await this.result();
      const saved = await this.shelf.get();
      if (message.callId !== undefined && saved.received.includes(message.callId)) return;
      await this.checkWorkspace();
      ({ digest } = saved);
    }
    const options = {
      ...this.startOptions({ resume: {} }, digest),
      signal: SEND_SIGNAL,
      signalArgs: [message],
    };
    await this.ask(() => this.workflows.signalWithStart(TASK_WORKFLOW, options));
  }

  /** Has a run take up what is in storage, so that Temporal knows the task. */
  async adopt(): Promise<void> {
    await this.ask(() =>
      this.workflows.start(TASK_WORKFLOW, this.startOptions({ resume: {} })).catch(unlessStarted),
    );
    await this.result();
  }

  /** It runs as the task's workflow, so no turn runs meanwhile, and it is seen through if this process dies. */
  async rewind(rewind: NonNullable<Resumption['resume']['rewind']>): Promise<void> {
    // A repeat must not cancel the turn that has followed it.
    if ((await this.shelf.find())?.received.includes(rewind.callId)) return;
    await requirePoints(this.channel);
    for (let done = false; !done;) {
      await this.cancel().catch((error: unknown) => {
        if (!hasCode(error, 'interrupted')) throw error;
      });
      const { digest } = await this.shelf.get();
      const options = {
        ...this.startOptions({ resume: { rewind } }, digest),
        workflowIdConflictPolicy: 'FAIL',
      } as const;
      const send = () => {
        const startWorkflowOperation = new WithStartWorkflowOperation(TASK_WORKFLOW, options);
        return this.workflows
          .executeUpdateWithStart(REWOUND_UPDATE, { startWorkflowOperation })
          .then(() => true, unlessStarted);
      };
      done = (await this.ask(send, { patient: true })) ?? false;
    }
  }

  private get workflows() {
    return this.channel.session.client.workflow;
  }

  private startOptions(input: TaskInput | Resumption, digest?: string) {
    const memo = digest === undefined ? {} : { [INPUT_MEMO]: digest };
    return { workflowId: this.id, taskQueue: this.channel.session.taskQueue, args: [input], memo };
  }

  private async checkWorkspace(): Promise<void> {
    const { state, reason } = await this.channel.knownStatus();
    if (!['initializing', 'ready', 'paused'].includes(state)) throw refusal(this.channel.id, state, reason);
  }

  /** A patient request only warns of an outage, however long. */
  private ask<T>(request: () => Promise<T>, asking: Asking = {}): Promise<T> {
    const { session, id } = this.channel;
    return ask(session, workflowIdOf(id), request, {
      ...asking,
      explain: (error) => {
        if (isWorkflowGone(error))
          return new WorkspaceError('not_found', `Workspace "${id}" has no task "${this.taskId}".`);
        if (!(error instanceof WorkflowFailedError)) return undefined;
        return new WorkspaceError(
          'interrupted',
          `Task "${this.taskId}" was ended: ${messageOf(error.cause)}`,
        );
      },
    });
  }
}

function unlessNotFound(error: unknown): undefined {
  if (!hasCode(error, 'not_found')) throw error;
}

function unlessStarted(error: unknown): undefined {
  if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
}
