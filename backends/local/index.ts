import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, realpath } from 'node:fs/promises';
import { Socket } from 'node:net';
import path from 'node:path';
import { removeTree } from '../../archive/remove.js';
import type { SpecOf } from '../../protocol/backend-specs.js';
import { messageOf, WorkspaceError } from '../../protocol/errors.js';
import type { Backend, Sandbox } from '../backend.js';
import { KeeperClient } from '../keeper-client.js';
import { keeperArguments, keeperPath } from '../keeper-program.js';
import type { Link } from '../link.js';
import { StreamLink } from '../stream-link.js';
import { bundledRipgrep, inheritedEnvironment } from './host.js';
import { readLabels, writeLabel } from './labels.js';

type LocalSandbox = Sandbox<SpecOf<'local'>>;

/** A directory on the worker's host, and a keeper that runs as the worker's user. It isolates nothing. */
export function createLocalBackend(home: string): Backend<SpecOf<'local'>> {
  function placesOf({ name, spec }: LocalSandbox) {
    const root = path.join(home, 'local', name);
    return { root, stateDir: path.join(root, 'state'), workdir: spec.workdir ?? path.join(root, 'workdir') };
  }

  function checkExists(...directories: string[]): void {
    const missing = directories.find((directory) => !existsSync(directory));
    if (missing) throw new WorkspaceError('sandbox_lost', `The directory ${missing} is gone.`);
  }

  async function startKeeper(sandbox: LocalSandbox): Promise<Link> {
    const { stateDir, workdir } = placesOf(sandbox);
    const options = { workdir, stateDir: await realpath(stateDir), confined: true, exitWhenIdle: true };
    const args = keeperArguments(keeperPath(), { ...options, ripgrep: bundledRipgrep() });
    const child = spawn(process.execPath, args, {
      cwd: stateDir,
      env: inheritedEnvironment(),
      detached: true,
    });
    await once(child, 'spawn');

    const { stdin, stdout, stderr } = child;
    const streams = [stdin, stdout, stderr];
    child.unref();
    for (const stream of streams) if (stream instanceof Socket) stream.unref();
    return new StreamLink({
      stdin,
      stdout,
      stderr,
      detach: () => streams.forEach((stream) => stream.destroy()),
    });
  }

  async function endProcesses(sandbox: LocalSandbox, signal: AbortSignal): Promise<void> {
    const keeper = new KeeperClient(await startKeeper(sandbox));
    await keeper.ask('close', {}, signal).finally(() => keeper.dismiss(signal));
  }

  async function close(sandbox: LocalSandbox, { signal }: { signal: AbortSignal }): Promise<void> {
    if (!existsSync(placesOf(sandbox).root)) return;
    // Only a keeper can find what the commands left running, and it needs a state directory to start in.
    await mkdir(placesOf(sandbox).stateDir, { recursive: true });
    // A keeper that was just exiting for idleness drops the link, and the next is a new one.
    await endProcesses(sandbox, signal).catch(() => endProcesses(sandbox, signal));
    await writeLabel(placesOf(sandbox).root, sandbox, false);
  }

  return {
    hostBound: true,
    pinnedFields: ['workdir'],
    keepsFiles: () => true,

    async open(sandbox, _, { expectFiles }) {
      const { root, stateDir, workdir } = placesOf(sandbox);
      if (expectFiles) checkExists(workdir, stateDir);
      await mkdir(stateDir, { recursive: true, mode: 0o700 });
      await writeLabel(root, sandbox, true);
      await mkdir(workdir, { recursive: true }).catch((error: unknown) => {
        throw new WorkspaceError(
          'backend_failed',
          `Cannot use ${workdir} as the workdir: ${messageOf(error)}`,
        );
      });
    },

    async resume(sandbox) {
      const { root, stateDir, workdir } = placesOf(sandbox);
      checkExists(workdir, stateDir);
      await writeLabel(root, sandbox, true);
    },

    // The keeper exits by itself once its links are closed and nothing runs.
    pause: () => Promise.resolve(),

    close,

    async destroy(sandbox, step) {
      await close(sandbox, step);
      await removeTree(placesOf(sandbox).root);
    },

    async connect(sandbox) {
      checkExists(placesOf(sandbox).stateDir);
      return startKeeper(sandbox);
    },

    list: async (deployment) =>
      (await readLabels(path.join(home, 'local'))).filter((found) => found.deployment === deployment),
  };
}
