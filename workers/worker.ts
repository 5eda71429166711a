import { Client } from '@temporalio/client';
import { Worker, type NativeConnection } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { createClientActivities } from '../activities/clients/index.js';
import { Drafts } from '../activities/tasks/drafts.js';
import { createOperatorActivities } from '../activities/clients/operator.js';
import { SearchAttributes } from '../activities/clients/search-attributes.js';
import { Gateways } from '../client/gateway/gateways.js';
import { registerSearchAttributes } from '../client/temporal/search-attributes.js';
import { clientQueueOf, hostQueueOf, workerIdentityOf } from '../protocol/names.js';
import { openStorage, type Storage } from '../storage/index.js';
import { createBackends } from './backends.js';
import { connect, deploymentId } from './connection.js';
import { openGateway } from './gateway/index.js';
import { loadHostId } from './host-id.js';
import { QueryCheckingWorker } from './late-queries.js';
import { modelAccess } from './models.js';
import { openMonitor } from './monitor/index.js';
import { watchForSilentHosts } from './monitor/silent-hosts.js';
import { parseWorkerOptions, type WorkerOptions, type WorkerSettings } from './options.js';
import { startSweeping } from './sweep.js';
import { handOverOldRuns, warnOfUntestedSdk } from './upgrade.js';
import { tuner } from './slots.js';
import { withEncodedFailures, workflowCode } from './workflow-code.js';

export interface WorkspaceWorker {
  readonly hostId: string;
  readonly taskQueue: string;
  /** Serves until `shutdown`, SIGINT or SIGTERM. Sandboxes and their commands run on after that. */
  run(): Promise<void>;
  /** Makes `run` resolve. */
  shutdown(): void;
}

/**
 * Makes a worker for the workspace workflows, and for the sandboxes on this host.
 * @throws `invalid_input` or `server_unavailable`.
 */
export async function createWorker(options: WorkerOptions = {}): Promise<WorkspaceWorker> {
  const settings = parseWorkerOptions(options);
  const storage = openStorage(settings.storage, settings.home, settings.dataConverter?.payloadCodecs);
  const { connection, namespace } = await connect(settings);
  warnOfUntestedSdk();
  const client = new Client({ connection, namespace, dataConverter: settings.dataConverter });
  const stopped = new AbortController();
  async function disconnect(): Promise<void> {
    stopped.abort();
    if (!settings.connection) await connection.close();
  }
  try {
    const monitor = await openMonitor(settings, client, stopped.signal);
    const { hostId, workers, pools } = await assemble(settings, storage, connection, client, stopped.signal);
    const shutdown = () => {
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
    };
    async function run(): Promise<void> {
      monitor.watch({ workflows: workers[0], activities: workers[1] });
      void handOverOldRuns(client, settings.taskQueue, stopped.signal);
      const identity = workerIdentityOf(process.pid, hostId);
      void watchForSilentHosts({ client, taskQueue: settings.taskQueue, identity }, stopped.signal);
      startSweeping(storage, pools, client, stopped.signal);
      const endings = await Promise.allSettled(workers.map((worker) => worker.run().finally(shutdown)));
      await disconnect();
      for (const ending of endings) if (ending.status === 'rejected') throw ending.reason;
    }
    return { hostId, taskQueue: settings.taskQueue, run, shutdown };
  } catch (error) {
    await disconnect();
    throw error;
  }
}

/** What it opens is closed when `stopped` aborts. */
async function assemble(
  settings: WorkerSettings,
  storage: Storage,
  connection: NativeConnection,
  client: Client,
  stopped: AbortSignal,
) {
  const { namespace } = client.options;
  const { taskQueue, home, allowDirs, secrets } = settings;
  const hostId = settings.hostId ?? (await loadHostId(home));
  const deployment = await deploymentId(connection, namespace, settings);
  await registerSearchAttributes(connection, namespace);
  const host = {
    id: hostId,
    deployment,
    taskQueue,
    home,
    allowDirs,
    capacity: settings.capacity,
    secrets,
    backends: createBackends(settings, storage),
    secretHosts: settings.secretHosts,
    allowPrivate: settings.allowPrivate,
  };
  const models = modelAccess(settings);
  const identity = workerIdentityOf(process.pid, hostId);
  const searchAttributes = new SearchAttributes();
  const { activities, courier, pools, close } = createActivities(host, storage, searchAttributes);
  stopped.addEventListener('abort', close);
  const drafts = new Drafts();
  const gateway = await openGateway(settings, courier, {
    drafts,
    identity,
    hostId,
    deployment,
    client,
    storage,
    stopped,
  });
  const gateways = new Gateways(client, taskQueue, gateway ? { key: gateway.key } : false);
  stopped.addEventListener('abort', () => {
    gateways.close();
    gateway?.close();
  });

  const dataConverter = withEncodedFailures(settings.dataConverter);
  const common = {
    dataConverter,
    connection,
    namespace,
    activities: { ...activities, ...createOperatorActivities(searchAttributes) },
    identity,
    tuner: tuner(),
    // A heartbeat timeout of 3 s leaves no room to hold heartbeats back.
    maxHeartbeatThrottleInterval: '500ms',
  } as const;
  const withGateway = gateway?.identity ?? identity;
  const workers = [
    await QueryCheckingWorker.create({
      ...common,
      ...(await workflowCode(dataConverter)),
      taskQueue,
      // How long a dead worker's workflows wait before another takes them.
      stickyQueueScheduleToStartTimeout: '1s',
      // The SDK's default follows the heap limit, and would fill a gigabyte with paused workspaces.
      maxCachedWorkflows: settings.cachedWorkflows,
    }),
    await Worker.create({ ...common, taskQueue: hostQueueOf(taskQueue, hostId), identity: withGateway }),
    await Worker.create({
      ...common,
      taskQueue: clientQueueOf(taskQueue),
      identity: withGateway,
      activities: createClientActivities({
        taskQueue,
        storage,
        gateways,
        models,
        drafts,
        offloader: settings.offloader,
      }),
    }),
  ] as const;
  return { hostId, workers, pools };
}
