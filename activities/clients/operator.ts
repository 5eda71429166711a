import { Context } from '@temporalio/activity';
import { query } from '../../client/temporal/query.js';
import type { OperatorActivities } from '../../protocol/workspace/activities.js';
import { RECORD_QUERY, WORKSPACE_WORKFLOW } from '../../protocol/names.js';
import { quoted } from '../../protocol/workspace/hosts.js';
import type { SearchAttributes } from './search-attributes.js';

const RECALL_MS = 10_000;

/** What our workflows ask of Temporal itself. */
export function createOperatorActivities(searchAttributes: SearchAttributes): OperatorActivities {
  return {
    dwsSearchAttributes: () => searchAttributes.lookUp(),

    dwsPing: () => Promise.resolve(),

    dwsCount: async (filter) => (await Context.current().client.workflow.count(filter)).count,

    dwsRecall({ workflowId, laterRuns }) {
      const { client } = Context.current();
      const runs = `WorkflowType = '${WORKSPACE_WORKFLOW}' AND WorkflowId = ${quoted(workflowId)}`;
      return client.withDeadline(Date.now() + RECALL_MS, async () => {
        let latest: { runId: string; startTime: Date } | undefined;
        for await (const run of client.workflow.list({ query: runs })) {
          if (!laterRuns.includes(run.runId) && (!latest || run.startTime > latest.startTime)) latest = run;
        }
        const handle = latest && client.workflow.getHandle(workflowId, latest.runId);
        if (!handle || (await handle.describe()).status.name === 'CONTINUED_AS_NEW')
          throw new Error('The run that the Reset ended is not listed.');
        return query(handle, RECORD_QUERY);
      });
    },
  };
}
