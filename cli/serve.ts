import { once } from 'node:events';
import type { Command } from 'commander';
import type { BackendType } from '../protocol/backend-specs.js';
import { WorkspaceError } from '../protocol/errors.js';
import { stateHome } from '../storage/home.js';
import { connectionOf, type ConnectionFlags } from './connect.js';
import { exitCodes } from './errors.js';
import { collect, hostPath } from './flags.js';
import { note, print, printTable } from './print.js';
import { interruptedBy } from './signals.js';
import { installRuntime } from './worker-log.js';

export interface WorkerFlags extends ConnectionFlags {
  allowDir?: string[];
  secret?: string[];
}

/** A worker whose server is away may never finish stopping. Ending it outright loses nothing. */
const STOP_MS = 10_000;

export function addWorkerFlags(command: Command): Command {
  const collectPaths = (text: string, earlier?: string[]) => collect(hostPath(text), earlier);
  return command
    .option('--allow-dir <dir>', 'let workspaces use directories under this one; repeatable', collectPaths)
    .option(
      '--secret <NAME>',
      'let workspaces use this environment variable as a secret; repeatable',
      collect,
    );
}

/** @throws `invalid_input` if a secret is not in the environment. */
export function workerOptions(flags: WorkerFlags) {
  const secrets: Record<string, string> = {};
  for (const name of flags.secret ?? []) {
    const value = process.env[name];
    if (!value) {
      // What follows an "=" is a secret, and stays out of logs.
      const shown = name.replace(/=.*/s, '');
      throw new WorkspaceError(
        'invalid_input',
        `The secret ${shown} has no value. Set that environment variable, and give --secret only its name.`,
      );
    }
    secrets[name] = value;
  }
  return { ...connectionOf(flags), allowDirs: flags.allowDir ?? [], secrets };
}

export function stopRequest(): AbortSignal {
  return interruptedBy(['SIGINT', 'SIGTERM'], 'Stopping. Commands in workspaces run on.');
}

/** Runs a worker until `stop` aborts. Once it is ready, it prints `facts` and its own. */
export async function serve(
  options: ReturnType<typeof workerOptions> & { backends?: BackendType[] },
  stop: AbortSignal,
  facts: string[][] = [],
): Promise<void> {
  const stopped = stop.aborted ? Promise.resolve() : once(stop, 'abort');
  await installRuntime();
  const { createWorker } = await import('../workers/index.js');
  const { parseWorkerOptions } = await import('../workers/options.js');
  const { backends } = parseWorkerOptions(options);
  const worker = await createWorker(options);
  const running = worker.run();

  printTable([
    ...facts,
    ['State', stateHome()],
    ['Task queue', worker.taskQueue],
    ['Host', worker.hostId],
    ['Backends', backends.join(', ')],
    ['Directories', options.allowDirs.join(', ') || 'none'],
    ['Secrets', Object.keys(options.secrets).join(', ') || 'none'],
  ]);
  print('Ready. Press Ctrl-C to stop.');

  await Promise.race([running, stopped]);
  worker.shutdown();
  const timer = setTimeout(() => {
    note(`dws: The worker did not stop in ${STOP_MS / 1000} s, and was ended.`);
    process.exit(exitCodes.failed);
  }, STOP_MS);
  await running.finally(() => clearTimeout(timer));
}
