import type { WorkflowInterceptors } from '@temporalio/workflow';
import { ENDED_RUN_QUERY, LATE_QUERY } from '../protocol/names.js';

/**
 * To answer a query, a worker replays all of the history, with any events whose workflow task is still to come. It
 * keeps the result, and that task then goes on from there: at another time, and with its updates after those events
 * instead of before them. No replay can follow such a history, so the workflow would be stuck for good.
 *
 * Failing the query makes the worker drop what it has replayed. The client asks again. A run that was terminated
 * before such a task looks the same from here, so the client says when it has ended.
 */
export function interceptors(): WorkflowInterceptors {
  let replayedTo: number | null | undefined;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying, historyLength } = input.activation;
          const queries = (jobs ?? []).flatMap((job) => job.queryWorkflow ?? []);
          if (queries.length === 0) replayedTo = isReplaying ? historyLength : undefined;
          for (const query of queries) {
            const name = query.queryType ?? '';
            if (name.startsWith(ENDED_RUN_QUERY)) query.queryType = name.slice(ENDED_RUN_QUERY.length);
            // A task that was completed has more events after it.
            else if (historyLength === replayedTo) throw new Error(LATE_QUERY);
          }
          next(input);
        },
      },
    ],
  };
}
