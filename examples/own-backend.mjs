// A backend of your own, in full. Each sandbox is a folder on a Linux host, and nothing is isolated.
// Register it with createWorker({ customBackends: { folders: createFolderBackend('/srv/sandboxes') } }).
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkspaceError } from 'durable-workspace';
import { keeperArguments, keeperProgram, linkOverStreams } from 'durable-workspace/worker';

/** @returns {import('durable-workspace/worker').CustomBackend} */
export function createFolderBackend(root) {
  const at = ({ name }, ...parts) => path.join(root, name, ...parts);
  const workdirOf = (sandbox) => at(sandbox, 'files', sandbox.spec.options.project ?? 'project');

  function checkKept(sandbox) {
    if (existsSync(workdirOf(sandbox)) && existsSync(at(sandbox, 'state'))) return;
    throw new WorkspaceError('sandbox_lost', `The files in ${at(sandbox)} are gone.`);
  }

  async function open(sandbox, step, { expectFiles }) {
    if (expectFiles) checkKept(sandbox);
    const { name, deployment, workspaceId } = sandbox;
    await mkdir(at(sandbox, 'state'), { recursive: true, mode: 0o700 });
    await writeWhole(at(sandbox, 'label.json'), JSON.stringify({ name, deployment, workspaceId }));
    await mkdir(workdirOf(sandbox), { recursive: true });
    await writeFile(at(sandbox, 'running'), '');
  }

  async function close(sandbox, { signal }) {
    await rm(at(sandbox, 'running'), { force: true });
    while (await killAllWith(`SANDBOX=${sandbox.name}`)) await sleep(20, undefined, { signal });
  }

  return {
    hostBound: true,
    pinnedFields: ['options.project'],
    keepsFiles: () => true,

    check({ options: { project = 'project', timeZone = 'UTC', ...others } }) {
      const [unknown] = Object.keys(others);
      if (unknown) throw new Error(`unknown option "${unknown}"`);
      if (typeof project !== 'string' || !/^\w+$/.test(project)) throw new Error('project must be one word');
      // This throws for a zone that does not exist.
      new Intl.DateTimeFormat('en', { timeZone });
    },

    open,
    resume: (sandbox, step) => open(sandbox, step, { expectFiles: true }),
    pause: async (sandbox, step, { deep }) => (deep ? close(sandbox, step) : undefined),
    close,

    async destroy(sandbox, step) {
      await close(sandbox, step);
      await rm(at(sandbox), { recursive: true, force: true });
    },

    async connect(sandbox) {
      checkKept(sandbox);
      if (!existsSync(at(sandbox, 'running'))) throw new WorkspaceError('sandbox_stopped', 'It is closed.');

      const { fileName, code } = keeperProgram();
      const program = at(sandbox, fileName);
      if (!existsSync(program)) await writeWhole(program, code);

      const args = keeperArguments(program, { workdir: workdirOf(sandbox), stateDir: at(sandbox, 'state') });
      const env = { PATH: process.env.PATH, SANDBOX: sandbox.name, TZ: sandbox.spec.options.timeZone };
      // In a session of its own, the keeper outlives this worker.
      const keeper = spawn(process.execPath, args, { env, detached: true });
      await once(keeper, 'spawn');
      keeper.unref();
      return linkOverStreams(keeper);
    },

    async list(deployment) {
      const found = [];
      for (const name of existsSync(root) ? await readdir(root) : []) {
        const label = await readFile(at({ name }, 'label.json'), 'utf8').then(JSON.parse, () => undefined);
        if (label?.deployment === deployment)
          found.push({ ...label, running: existsSync(at(label, 'running')) });
      }
      return found;
    },
  };
}

/** Another worker may be writing the same file, and this one may die halfway. */
async function writeWhole(file, content) {
  const draft = `${file}.${randomUUID()}`;
  await writeFile(draft, content);
  await rename(draft, file);
}

/** Kills the processes that inherited a variable, and tells whether there were any. */
async function killAllWith(variable) {
  let found = false;
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    try {
      const environment = await readFile(`/proc/${pid}/environ`, 'utf8');
      if (environment.split('\0').includes(variable)) found = process.kill(Number(pid), 'SIGKILL');
    } catch {
      // It has ended, or is another user's.
    }
  }
  return found;
}
