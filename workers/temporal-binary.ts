import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { messageOf, WorkspaceError } from '../protocol/errors.js';

/** The Temporal CLI, if it is on PATH or was fetched before. */
export function findTemporal(): string | undefined {
  return [...onPath('temporal'), cachedTemporal()].find(isProgram);
}

/** The Temporal CLI, which holds the dev server. It is fetched into the user's cache if need be. */
export async function ensureTemporal(report: (message: string) => void): Promise<string> {
  const found = findTemporal();
  if (found) return found;

  const conda = ['micromamba', 'mamba', 'conda'].flatMap(onPath).find(isProgram);
  const sources = [
    ...(conda ? [{ name: 'conda-forge', fetch: (into: string) => installWithConda(conda, into) }] : []),
    { name: "Temporal's download site", fetch: downloadWithSdk },
  ];
  const cache = path.dirname(cachedTemporal());
  await mkdir(cache, { recursive: true });
  const failures = [];
  for (const { name, fetch } of sources) {
    report(`Fetching the Temporal CLI from ${name}. This happens once.`);
    const scratch = await mkdtemp(path.join(cache, 'fetch-'));
    try {
      await rename(await fetch(scratch), cachedTemporal());
      return cachedTemporal();
    } catch (error) {
      failures.push(`${name}: ${messageOf(error).slice(-500)}`);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  throw new WorkspaceError(
    'server_unavailable',
    'Could not get the Temporal CLI. Install it on PATH (https://docs.temporal.io/cli, or "brew install temporal"), ' +
      `or set TEMPORAL_ADDRESS to a server that runs already.\n${failures.join('\n')}`,
  );
}

function cachedTemporal(): string {
  return path.join(
    process.env.XDG_CACHE_HOME || path.join(homedir(), '.cache'),
    'durable-workspace',
    'temporal',
  );
}

function onPath(name: string): string[] {
  return (process.env.PATH ?? '')
    .split(path.delimiter)
    .flatMap((folder) => (folder ? [path.resolve(folder, name)] : []));
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The program needs nothing else from the environment that it comes in. */
async function installWithConda(conda: string, scratch: string): Promise<string> {
  const prefix = path.join(scratch, 'env');
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
  await promisify(execFile)(conda, [...args, 'temporalio-cli'], { timeout: 600_000 });
  return path.join(prefix, 'bin', 'temporal');
}

/** The SDK downloads the program only in order to run it, so it is run once. */
async function downloadWithSdk(downloadDir: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const environment = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'cached-download', downloadDir } },
  });
  await environment.teardown();
  const program = (await readdir(downloadDir)).map((name) => path.join(downloadDir, name)).find(isProgram);
  if (!program) throw new Error('the download left no program behind');
  return program;
}
