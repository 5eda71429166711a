import { InvalidArgumentError, type Command } from 'commander';
import { backendTypes, type BackendType } from '../../protocol/backend-specs.js';
import { suggest } from '../../protocol/parse.js';
import { addWorkerFlags, serve, stopRequest, workerOptions, type WorkerFlags } from '../serve.js';

export function worker(program: Command): void {
  addWorkerFlags(program.command('worker'))
    .description('run a worker for a Temporal server of your own')
    .option(
      '--backends <types>',
      `any of ${backendTypes.join(',')} (default: all but local and bubblewrap)`,
      collectBackends,
    )
    .action((flags: WorkerFlags & { backends?: BackendType[] }) =>
      serve({ ...workerOptions(flags), backends: flags.backends }, stopRequest()),
    );
}

function collectBackends(text: string, earlier: BackendType[] = []): BackendType[] {
  const types = text.split(',').map((name) => {
    const type = backendTypes.find((known) => known === name.trim());
    if (type) return type;
    throw new InvalidArgumentError(`There is no backend "${name}" (${suggest(name, backendTypes)}).`);
  });
  return [...new Set([...earlier, ...types])];
}
