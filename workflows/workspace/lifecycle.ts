import { CancellationScope, condition } from '@temporalio/workflow';
import { toErrorData, WorkspaceError } from '../../protocol/errors.js';
import { fromFailure } from '../failures.js';
import { fingerprint } from '../fingerprint.js';
import { decide, stateAfter, type Step, type Trigger } from './machine.js';
import type { LifecycleRequest, WorkspaceRecord } from './record.js';
import { adoptSpec, open, rebuild, release, type Traffic } from './steps.js';
import type { Workspace } from './workspace.js';

const REMEMBERED_REQUESTS = 200;

const WAYS_OUT: Partial<Record<WorkspaceRecord['state'], string>> = {
  failed: 'Put that right and resume it, or initialize it with another spec.',
  lost: 'Resume it to go on with what is left, or destroy it.',
};

const fingerprintOf = ({ operation, input }: LifecycleRequest) => fingerprint([operation, input]);

/** Runs lifecycle requests one at a time, in order, and keeps calls out of the sandbox meanwhile. */
export class Lifecycle {
  private current?: { trigger: Trigger; request?: LifecycleRequest; scope: CancellationScope };
  /** Shared by the calls that wait for the sandbox to run. */
  private waking?: { over: boolean; error?: WorkspaceError };
  private readonly record: WorkspaceRecord;

  constructor(
    private readonly workspace: Workspace,
    private readonly traffic: () => Traffic,
  ) {
    this.record = workspace.record;
  }

  /** Whether there is a step to run now. */
  get due(): boolean {
    return this.waking !== undefined || this.nextRequest() !== undefined;
  }

  /** Whether calls must wait. */
  get busy(): boolean {
    return this.current !== undefined || this.due;
  }

  isQueued(callId: string): boolean {
    return this.record.queue.some((request) => request.callId === callId);
  }

  settled(callId: string): WorkspaceRecord['settled'][number] | undefined {
    return this.record.settled.find((request) => request.callId === callId);
  }

  /** @throws `call_conflict` if the request's id was used for another. */
  check(request: LifecycleRequest): void {
    const queued = this.record.queue.find(({ callId }) => callId === request.callId);
    const first = queued ? fingerprintOf(queued) : this.settled(request.callId)?.fingerprint;
    if (first !== undefined && first !== fingerprintOf(request)) {
      throw new WorkspaceError(
        'call_conflict',
        `Call id "${request.callId}" was used before, for another request.`,
      );
    }
  }

  /** Queues a request, unless it is a repeat. */
  submit(request: LifecycleRequest): void {
    this.check(request);
    if (this.isQueued(request.callId) || this.settled(request.callId)) return;

    const ends = request.operation === 'close' || request.operation === 'destroy';
    if (ends || request.operation === 'resume') {
      const waiting = this.record.queue.filter(
        (other) => other.operation === 'pause' && other !== this.current?.request,
      );
      for (const pause of waiting) this.settle(pause);
    }
    // An image may take long to build, and an outage to time out. Neither is worth waiting for now.
    if (ends && this.current && this.current.trigger !== 'close' && this.current.trigger !== 'destroy') {
      this.current.scope.cancel();
    }
    this.record.queue.push(request);
  }

  /** Makes the sandbox run, for a call that found it paused, stopped or changed. */
  async wake(): Promise<void> {
    const waking = (this.waking ??= { over: false });
    await condition(() => waking.over);
    if (waking.error) throw waking.error;
  }

  async runNext(): Promise<void> {
    const request = this.nextRequest();
    const trigger = request?.operation ?? 'wake';
    const scope = new CancellationScope();
    this.current = { trigger, request, scope };
    const error = await scope.run(() => this.run(trigger, request)).catch(fromFailure);
    this.current = undefined;

    if (error) this.workspace.noteError(trigger, error);
    if (request) this.settle(request, error);
    else if (this.waking) {
      Object.assign(this.waking, { over: true, error });
      this.waking = undefined;
    }
  }

  /** A pause waits for the running calls, and holds up nothing behind it. */
  private nextRequest(): LifecycleRequest | undefined {
    return this.record.queue.find(({ operation }) => operation !== 'pause' || this.traffic().idle);
  }

  private async run(trigger: Trigger, request?: LifecycleRequest): Promise<WorkspaceError | undefined> {
    const { workspace } = this;
    const before = this.record.state;
    const step = decide(before, trigger);
    if (step === 'refuse') return workspace.refusal();
    if (step === 'nothing') return undefined;
    if (request?.operation === 'initialize') await adoptSpec(workspace, request.input);

    const error = await this.perform(step).then(
      () => undefined,
      (failure: unknown) =>
        CancellationScope.current().consideredCancelled
          ? new WorkspaceError(
              'closed',
              `Workspace "${workspace.id}" was closed before ${trigger} had finished.`,
            )
          : fromFailure(failure),
    );
    const state = stateAfter(step, before, error?.code);
    const wayOut = WAYS_OUT[state];
    const reason = error && wayOut && `${error.message}\n${wayOut}`;
    workspace.enter(state, reason);
    return error && new WorkspaceError(error.code, reason ?? error.message);
  }

  private perform(step: Step): Promise<void> {
    switch (step) {
      case 'open':
      case 'wake':
        return open(this.workspace);
      case 'rebuild':
        return rebuild(this.workspace);
      case 'pause':
        return this.workspace.sandbox.pause(false);
      case 'close':
      case 'destroy':
        return release(this.workspace, this.traffic(), step === 'destroy');
    }
  }

  private settle(request: LifecycleRequest, error?: WorkspaceError): void {
    const { record } = this;
    const brief = error && toErrorData(error);
    record.queue = record.queue.filter((other) => other !== request);
    record.settled.push({ callId: request.callId, fingerprint: fingerprintOf(request), error: brief });
    record.settled = record.settled.slice(-REMEMBERED_REQUESTS);
    // Messages can hold a build log, and the record must stay small.
    for (const old of record.settled.slice(0, -10))
      if (old.error) old.error.message = old.error.message.slice(0, 300);
  }
}
