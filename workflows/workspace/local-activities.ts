// A query or a slow worker can end a workflow task while its local activity still runs. If the task has recorded no
// command by then, Temporal's SDK may replay it as one with the next task, and so run that task's updates first. Such a
// replay fails, and the workflow is stuck for good. So no local activity starts in a task that has recorded nothing.
import {
  proxyLocalActivities,
  upsertMemo,
  workflowInfo,
  type LocalActivityOptions,
} from '@temporalio/workflow';

export const LOCAL = { startToCloseTimeout: '30s', retry: { maximumAttempts: 3 } } as const;

/** The last task that is known to have recorded a command, by the length of its history. */
let recordedAt: number | undefined;

/** For update handlers. Accepting an update is a command, so a short call pays nothing here. */
export function noteCommand(): void {
  recordedAt = workflowInfo().historyLength;
}

/** Takes the place of `proxyLocalActivities`. Call it anew for each activity. */
export function locally<Activities>(options: LocalActivityOptions) {
  // Removing a key that is not there is a command that changes nothing.
  if (recordedAt !== workflowInfo().historyLength) upsertMemo({ dwsNothing: null });
  noteCommand();
  return proxyLocalActivities<Activities>(options);
}
