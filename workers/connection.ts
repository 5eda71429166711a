import { createHash } from 'node:crypto';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection } from '@temporalio/worker';
import { serverUnavailable } from '../client/temporal-errors.js';
import { messageOf, WorkspaceError } from '../protocol/errors.js';
import { DEFAULT_ADDRESS } from '../protocol/names.js';
import type { WorkerSettings } from './options.js';

export async function connect(
  settings: WorkerSettings,
): Promise<{ connection: NativeConnection; namespace: string }> {
  const config = loadClientConnectConfig();
  const namespace = settings.namespace ?? config.namespace ?? 'default';
  if (settings.connection) return { connection: settings.connection, namespace };

  const address = settings.address ?? config.connectionOptions.address ?? DEFAULT_ADDRESS;
  try {
    return {
      connection: await NativeConnection.connect({ ...config.connectionOptions, address }),
      namespace,
    };
  } catch (error) {
    throw serverUnavailable(address, error);
  }
}

/** Namespaces on different servers often share a name, but never an id. */
export async function deploymentId(
  connection: NativeConnection,
  namespace: string,
  { deployment, taskQueue }: WorkerSettings,
): Promise<string> {
  let name = deployment;
  try {
    name ??= `${(await connection.workflowService.describeNamespace({ namespace })).namespaceInfo?.id}/${taskQueue}`;
  } catch (error) {
    throw new WorkspaceError(
      'invalid_input',
      `Cannot use the Temporal namespace "${namespace}": ${messageOf(error)} Create it, or set TEMPORAL_NAMESPACE.`,
    );
  }
  return createHash('sha256').update(name).digest('hex').slice(0, 16);
}
