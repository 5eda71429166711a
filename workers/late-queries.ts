// To answer a query, a worker replays all of the history that it is given, and keeps the result. That history may end in
// a workflow task that is not finished. The real task then runs at another time, or with updates that the replay did not
// have. Or Temporal drops the task, as it does one with only refused updates, and gives its event ids to other events,
// which the worker then skips. No replay can follow what comes of either, so the workflow would be stuck for good.
//
// Such a query is late. Failing it makes the worker drop what it has replayed, and the client asks again.
import type { Client } from '@temporalio/client';
import { coresdk, type temporal } from '@temporalio/proto';
import { Worker } from '@temporalio/worker';
import { isPassing } from '../client/temporal/errors.js';
import { messageOf } from '../protocol/errors.js';
import { ENDED_RUN_QUERY, LATE_QUERY } from '../protocol/names.js';

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
type Handle = Worker['handleActivation'];

const Completion = coresdk.workflow_completion.WorkflowActivationCompletion;

/** The id of a query that comes by itself. The others come with a workflow task, and are answered at its end. */
const LONE_QUERY = 'legacy_query';
/** A run cannot get far while its worker holds a query. */
const LATEST_EVENTS = 50;
const LOOK_MS = 3000;

/** A worker that answers a query only if the history that it has seen ends between two workflow tasks. */
export class QueryCheckingWorker extends Worker {
  /** For each workflow in memory, a length of its history at which no task is unfinished. */
  private readonly settledAt = new WeakMap<object, number>();

  protected override async handleActivation(...[workflow, input]: Parameters<Handle>): ReturnType<Handle> {
    const { runId, jobs, historyLength, isReplaying } = input.activation;
    const queries = jobs.flatMap((job) => job.queryWorkflow ?? []);
    for (const query of queries) query.queryType = query.queryType?.replace(ENDED_RUN_QUERY, '');

    const { client } = this;
    const isLone = queries[0]?.queryId === LONE_QUERY;
    if (workflow && client && isLone && this.settledAt.get(workflow) !== historyLength) {
      const message = await objection(client, workflow.info.workflowId, runId, historyLength);
      if (message !== undefined) {
        const completion = Completion.encodeDelimited({ runId, failed: { failure: { message } } }).finish();
        return { state: workflow, output: { close: false, completion } };
      }
      this.settledAt.set(workflow, historyLength);
    }

    // A task that this worker runs is finished before its next query. If it fails, the workflow leaves memory.
    const hasEvents = jobs.some((job) => !job.doUpdate);
    const handled = await super.handleActivation(workflow, input);
    if (handled.state && !isReplaying && (hasEvents || acceptsUpdate(handled.output.completion)))
      this.settledAt.set(handled.state, historyLength);
    return handled;
  }
}

function acceptsUpdate(completion?: Uint8Array): boolean {
  const commands = completion && Completion.decodeDelimited(completion).successful?.commands;
  return commands?.some(({ updateResponse }) => updateResponse?.accepted) ?? false;
}

/** Why a query must not be answered after `seen` events, if it must not. */
async function objection(client: Client, workflowId: string, runId: string, seen: number) {
  try {
    const { history } = await client.withDeadline(Date.now() + LOOK_MS, () =>
      client.workflowService.getWorkflowExecutionHistoryReverse({
        namespace: client.options.namespace,
        execution: { workflowId, runId },
        maximumPageSize: LATEST_EVENTS,
      }),
    );
    return isSettled(history?.events ?? [], seen) ? undefined : LATE_QUERY;
  } catch (error) {
    return isPassing(error) ? LATE_QUERY : `The worker could not read the history: ${messageOf(error)}`;
  }
}

/** @param stored The last events that Temporal has stored, latest first. They hold no task that it may yet drop. */
function isSettled(stored: HistoryEvent[], seen: number): boolean {
  const after = (count: number) => stored.find(({ eventId }) => Number(eventId) === seen + count);
  if (isWrittenByTask(after(0))) return true;
  // The SDK does not count the end of a task that wrote nothing.
  if (after(1)?.workflowTaskCompletedEventAttributes) return !isWrittenByTask(after(2));

  const [last] = stored;
  if (last?.workflowExecutionTerminatedEventAttributes ?? last?.workflowExecutionTimedOutEventAttributes)
    return true;
  // A few events call for no task, such as a change of the workflow's options.
  const task = stored.find(
    (event) => event.workflowTaskScheduledEventAttributes ?? event.workflowTaskCompletedEventAttributes,
  );
  return last === after(0) && Boolean(task?.workflowTaskCompletedEventAttributes);
}

function isWrittenByTask(event: HistoryEvent = {}): boolean {
  // The event of a command names its task. So does that of its later failure, which also names the command's.
  const isCommand = (attributes: object) =>
    'workflowTaskCompletedEventId' in attributes && !('initiatedEventId' in attributes);
  return Boolean(
    event.workflowTaskCompletedEventAttributes ??
    event.workflowExecutionUpdateAcceptedEventAttributes ??
    event.workflowExecutionUpdateCompletedEventAttributes ??
    Object.values(event).some((value) => isCommand(Object(value) as object)),
  );
}
