// A workflow task that handles an event and writes no command misleads a replay. After another such task, the SDK merges
// it with the task of a following update. A worker that replays the history to take that update sees the event after it,
// and at its time. No later replay does, so the workflow is stuck for good.
// Such a task therefore writes a command that changes nothing.
import { defaultPayloadConverter } from '@temporalio/common';
import { workflowInfo, type ConcludeActivationInput, type WorkflowInterceptors } from '@temporalio/workflow';

type Command = ConcludeActivationInput['commands'][number];

/** A workflow task, which may take several activations. */
interface Task {
  historyLength: number;
  /** Its commands add at least this many events to history. */
  events: number;
  /** The timers and activities that it has started. */
  started: Set<string>;
}

/** Each workflow has its own copy of this module's state. */
let enabled = false;

/** Call it in a run's first task. It changes what the run writes, so a history of 0.1.0 must not reach it. */
export function keepTasksApart(): void {
  enabled = true;
}

export function interceptors(): WorkflowInterceptors {
  let task: Task | undefined;
  let handlesEvent = false;
  return {
    internals: [
      {
        activate(input, next) {
          handlesEvent = (input.activation.jobs ?? []).some((job) => !job.doUpdate && !job.queryWorkflow);
          next(input);
        },
        concludeActivation(input, next) {
          const { commands } = input;
          // A replay sees neither queries nor refused updates, so they must leave no trace here.
          if (!enabled || !(handlesEvent || commands.some(({ updateResponse }) => updateResponse?.accepted)))
            return next(input);

          const { historyLength } = workflowInfo();
          if (task?.historyLength !== historyLength) task = { historyLength, events: 0, started: new Set() };
          for (const command of commands) task.events += eventsOf(command, task.started);
          if (task.events > 0) return next(input);
          task.events = 1;
          return next({ ...input, commands: [...commands, noChange()] });
        },
      },
    ],
  };
}

/** The least that a command adds to history. What is cancelled in the task that started it is never written. */
function eventsOf(command: Command, started: Set<string>): number {
  const { startTimer, cancelTimer, scheduleActivity, requestCancelActivity, updateResponse } = command;
  if (cancelTimer) return started.delete(`timer ${cancelTimer.seq}`) ? -1 : 0;
  if (requestCancelActivity) return started.delete(`activity ${requestCancelActivity.seq}`) ? -1 : 0;
  if (startTimer) started.add(`timer ${startTimer.seq}`);
  if (scheduleActivity) started.add(`activity ${scheduleActivity.seq}`);
  return updateResponse?.rejected ? 0 : 1;
}

/** Deletes a memo that the workflow does not have. */
function noChange(): Command {
  const fields = { dwsNothing: defaultPayloadConverter.toPayload(undefined) };
  return { modifyWorkflowProperties: { upsertedMemo: { fields } } };
}
