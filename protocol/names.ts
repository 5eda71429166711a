export const WORKSPACE_WORKFLOW = 'dwsWorkspace';
export const GC_WORKFLOW = 'dwsGc';
export const DEFAULT_ADDRESS = '127.0.0.1:7233';
export const DEFAULT_TASK_QUEUE = 'dws';
/** Among a command's variables, it has the keeper run the command as this user. Batches set it. */
export const USER_VARIABLE = 'DWS_RUN_AS';

export const STATUS_QUERY = 'status';
/** The argument with which a client asks that query for a `RoutedStatus`. */
export const WITH_ROUTE = 'withRoute';
export const HOLDINGS_QUERY = 'holdings';
export const RECORD_QUERY = 'record';
/** How a query fails that has only to be sent again. */
export const LATE_QUERY = 'The workflow was about to change. Send the query again.';
/** A query's name may start with this, as in 0.1.0. It makes no difference. */
export const ENDED_RUN_QUERY = /^ended:/;
/** Stands in for a signal that could not be decoded. Its argument is that signal's name. */
export const UNREADABLE_SIGNAL = 'dwsUnreadable';
/** Wakes a run that an earlier release started, so that it continues as new in today's code. */
export const HAND_OVER_SIGNAL = 'dwsHandOver';
/** Tells a task that its call no longer waits for approval. Its argument is the call's id. */
export const ANSWERED_SIGNAL = 'dwsAnswered';
/** Tells a task or a batch that one of its activities keeps failing. Its argument is the `ErrorData`. */
export const RETRYING_SIGNAL = 'dwsRetrying';
/** The memo that holds a `WorkspaceSummary`, so that listing workspaces needs no worker. */
export const SUMMARY_MEMO = 'dwsSummary';

export const WORKFLOW_ID_PREFIX = 'workspace:';
export const workflowIdOf = (workspaceId: string) => WORKFLOW_ID_PREFIX + workspaceId;

/** Polled by every worker on one host, for the sandboxes that only that host can reach. */
export const hostQueueOf = (taskQueue: string, hostId: string) => `dws-host-${hostId}-${taskQueue}`;

/** For the activities through which workflows use workspaces. */
export const clientQueueOf = (taskQueue: string) => `dws-client-${taskQueue}`;

/** What Temporal knows a worker by. The hosts that have a worker can be read off a task queue's pollers. */
export const workerIdentityOf = (pid: number, hostId: string) => `dws-${pid}@${hostId}`;
export const hostOfIdentity = (identity: string) => /^dws-\d+@(.+)$/.exec(identity)?.[1];
