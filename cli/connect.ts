import type { Command } from 'commander';
import { Workspaces, type Workspace } from '../client/index.js';
import { loadDataConverter } from './data-converter.js';
import { warn } from './print.js';

/** Every command has these. */
export interface ConnectionFlags {
  address?: string;
  namespace?: string;
  taskQueue?: string;
  dataConverter?: string;
}

export function addConnectionFlags(command: Command): void {
  command
    .optionsGroup('Connection:')
    .option('--address <host:port>', 'the Temporal server (env: TEMPORAL_ADDRESS)')
    .option('--namespace <name>', 'the Temporal namespace (env: TEMPORAL_NAMESPACE)')
    .option('--task-queue <name>', 'the queue that workers poll (env: DWS_TASK_QUEUE)')
    .option('--data-converter <module>', 'exports your payload codecs (env: DWS_DATA_CONVERTER)');
}

/** Picks the connection's flags from all of a command's. */
export function connectionOf({ address, namespace, taskQueue, dataConverter }: ConnectionFlags) {
  return { address, namespace, taskQueue, dataConverter: loadDataConverter(dataConverter) };
}

export async function withWorkspaces<T>(
  flags: ConnectionFlags,
  work: (workspaces: Workspaces) => Promise<T>,
): Promise<T> {
  const workspaces = await Workspaces.connect({ ...connectionOf(flags), onWarning: warn });
  try {
    return await work(workspaces);
  } finally {
    await workspaces.disconnect();
  }
}

export function withWorkspace<T>(
  id: string,
  flags: ConnectionFlags,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  return withWorkspaces(flags, (workspaces) => work(workspaces.get(id)));
}
