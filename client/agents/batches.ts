import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, type WorkflowHandle } from '@temporalio/client';
import { isRunning } from '../../common/temporal.js';
import {
  BATCH_MEMO,
  BATCH_WORKFLOW,
  batchFolderOf,
  batchId,
  batchWorkflowIdOf,
  LEDGER_QUERY,
  type BatchIdentity,
  type BatchStatus,
  type LedgerReply,
} from '../../protocol/agents/batches.js';
import { unlessAborted } from '../../common/deadline.js';
import type { BatchTask } from '../../protocol/agents/batch-tasks.js';
import { fromErrorData, hasCode, WorkspaceError } from '../../protocol/errors.js';
import { STATUS_QUERY } from '../../protocol/names.js';
import { parse } from '../../protocol/parse.js';
import { ask, type Asking } from '../temporal/ask.js';
import { changesOf } from '../temporal/changes.js';
import { readBatch, type BatchOptions, type CheckedBatch } from './batch-input.js';
import { AgentWatch, askAgents, withAgents } from './batch-progress.js';
import { readResults, ResultFeed, type BatchResult } from './batch-results.js';
import { storeBatch } from './batch-store.js';
import { troubleOf } from './batch-trouble.js';
import { checkOptions } from '../options.js';
import { query } from '../temporal/query.js';
import type { Session } from '../session.js';
import { listingOf } from './batch-list.js';

const PROGRESS_GAP_MS = 500;
/** A batch that has stood still for this long is asked why, and then less and less often. */
const STALLED_MS = 3000;
const LONGEST_STALL_MS = 180_000;

interface WaitOptions {
  onProgress?: (status: BatchStatus) => void;
  /** Gets the results so far, and then each as its task ends. A task that is retried comes again. */
  onResult?: (result: BatchResult) => void | Promise<void>;
  /** Gives `onProgress` the tasks in flight and the latest failures. */
  details?: boolean;
  signal?: AbortSignal;
}

/** A handle on a batch. It holds no state, and dropping it only detaches. Its methods throw `not_found` for no batch. */
export class Batch {
  private readonly handle: WorkflowHandle;

  /** @internal */
  constructor(
    private readonly session: Session,
    readonly id: string,
  ) {
    this.handle = session.client.workflow.getHandle(batchWorkflowIdOf(parse(batchId, id, 'batch id')));
  }

  /** @internal */
  static async run(session: Session, id: string, tasks: BatchTask[], options: BatchOptions): Promise<Batch> {
    const batch = new Batch(session, id);
    const checked = await readBatch(tasks, options);
    const key = randomBytes(6).toString('hex');
    const found = await batch.identity().catch((error: unknown) => {
      if (!hasCode(error, 'not_found')) throw error;
      return batch.start(key, checked, options.reuse);
    });
    if (found.digest !== checked.digest) {
      throw new WorkspaceError(
        'spec_conflict',
        `Batch "${id}" has other tasks, another spec or another model. Use a new id, or delete that batch first.`,
      );
    }
    if (found.key !== key) await batch.ask(() => batch.handle.signal('resume', checked.resumption));
    return batch;
  }

  /** With `details`, it has the tasks in flight and the latest failures. */
  async status(options: { details?: boolean } = {}): Promise<BatchStatus> {
    checkOptions(options, 'details');
    const status = await this.query<BatchStatus>(STATUS_QUERY, {}, options);
    return options.details ? withAgents(status, await askAgents(this.session.client, status)) : status;
  }

  /**
   * Waits, through any outage, until no task runs. Failed tasks are counted, and not thrown.
   * @throws The error that has stopped the batch, or `interrupted` once `signal` aborts, which leaves the batch running.
   */
  async wait(options: WaitOptions = {}): Promise<BatchStatus> {
    checkOptions(options, 'onProgress', 'onResult', 'details', 'signal');
    const { onProgress, onResult, details, signal } = options;
    const over = new AbortController();
    const changes = changesOf(this.session, this.handle.workflowId, PROGRESS_GAP_MS, over.signal);
    const feed = new ResultFeed(this.session.storage);
    const agents = new AgentWatch(this.session.client, onProgress);
    try {
      for (let patient = false; ; patient = true) {
        const status = await this.query<BatchStatus>(STATUS_QUERY, { signal, patient }, { details });
        if (onResult) {
          const ledger = await this.query<LedgerReply>(LEDGER_QUERY, { signal, patient });
          for await (const result of feed.news(ledger)) await onResult(result);
        }
        agents.show(status);
        if (status.state !== 'running') {
          if (status.error) throw fromErrorData(status.error);
          return status;
        }
        if (details) agents.start(over.signal);
        const moved = new AbortController();
        void this.warnOfTrouble(status, moved.signal).catch(() => undefined);
        // After an abort, the next query throws the error for it.
        await unlessAborted(signal ?? over.signal, changes.next()).catch(() => undefined);
        moved.abort();
      }
    } finally {
      over.abort();
    }
  }

  /**
   * The tasks that have finished so far, in the order in which they were given. With `unfinished`, also those that were
   * stopped on their way, for what they have cost.
   */
  async *results(
    options: { signal?: AbortSignal; unfinished?: boolean } = {},
  ): AsyncGenerator<BatchResult, void> {
    checkOptions(options, 'signal', 'unfinished');
    const { signal, unfinished } = options;
    yield* readResults(this.session.storage, await this.query(LEDGER_QUERY, { signal }), unfinished);
  }

  /** Kills the running tasks, and resolves once their sandboxes are gone. `runBatch` takes up the rest again. */
  async cancel(): Promise<BatchStatus> {
    await this.ask(() => this.handle.signal('cancel'));
    return this.wait();
  }

  /** Cancels the batch and deletes its results, which frees its id. */
  async delete(): Promise<void> {
    await this.ask(() => this.handle.signal('delete'));
    await this.ask(() => this.handle.result() as Promise<void>);
  }

  private async warnOfTrouble({ running }: BatchStatus, moved: AbortSignal): Promise<never> {
    let warned: string | undefined;
    for (let stalledMs = STALLED_MS; ; stalledMs = Math.min(1.5 * stalledMs, LONGEST_STALL_MS)) {
      await sleep(stalledMs, undefined, { signal: moved });
      const trouble = await troubleOf(this.session.client, this.handle.workflowId, running[0]);
      // A workspace that gives up adds its advice to the same words, and is then asked again.
      if (!trouble || (warned && trouble.startsWith(warned))) continue;
      this.session.warn(`${trouble} Still trying.`);
      warned = trouble;
    }
  }

  private async start(key: string, checked: CheckedBatch, reuse?: string): Promise<BatchIdentity> {
    const { client, taskQueue, storage } = this.session;
    const discard = () => storage.remove(batchFolderOf(key)).catch(() => undefined);
    const other =
      reuse === undefined ? undefined : await new Batch(this.session, reuse).query<LedgerReply>(LEDGER_QUERY);
    const input = await storeBatch(storage, key, checked, other).catch(async (error: unknown) => {
      await discard();
      throw error;
    });
    await this.ask(() =>
      client.workflow.start(BATCH_WORKFLOW, {
        workflowId: this.handle.workflowId,
        workflowIdConflictPolicy: 'USE_EXISTING',
        taskQueue,
        args: [input],
        memo: {
          [BATCH_MEMO]: { key, digest: checked.digest, ...listingOf(checked.plan) } satisfies BatchIdentity,
        },
      }),
    );
    const started = await this.identity();
    // Another client was first.
    if (started.key !== key) await discard();
    return started;
  }

  private async identity(asking: Asking = {}): Promise<BatchIdentity> {
    const description = await this.ask(() => this.handle.describe(), asking);
    if (!isRunning(description)) throw this.notFound();
    return description.memo?.[BATCH_MEMO] as BatchIdentity;
  }

  /** A workflow that has ended still answers queries, with what is no longer true. */
  private async query<Reply>(name: string, asking: Asking = {}, ...args: unknown[]): Promise<Reply> {
    await this.identity(asking);
    return this.ask(() => query<Reply>(this.handle, name, ...args), asking);
  }

  private async ask<T>(request: () => Promise<T>, asking: Asking = {}): Promise<T> {
    const explain = (error: unknown) =>
      error instanceof WorkflowNotFoundError ? this.notFound() : undefined;
    try {
      return await ask(this.session, this.handle.workflowId, request, { ...asking, explain });
    } catch (cause) {
      if (!asking.signal?.aborted) throw cause;
      throw new WorkspaceError('interrupted', `Stopped waiting for batch "${this.id}". It goes on.`, {
        cause,
      });
    }
  }

  private notFound(): WorkspaceError {
    return new WorkspaceError(
      'not_found',
      `There is no batch "${this.id}". It may have been deleted, or have expired.`,
    );
  }
}
