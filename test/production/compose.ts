import { execFile, spawnSync } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { describeWhen } from '../support/describe-when.js';

export const ROOT = path.join(__dirname, '../..');
const [program, ...first] = process.env.DWS_TEST_COMPOSE
  ? [process.env.DWS_TEST_COMPOSE]
  : ['docker', 'compose'];

export const describeCompose = describeWhen(
  () => spawnSync(program, [...first, 'version']).status === 0,
  'docker compose, or the path of docker-compose in DWS_TEST_COMPOSE',
);

/** Runs Compose on the project's file, and returns its output. */
export async function compose(args, env = {}) {
  const options = { cwd: ROOT, env: { ...process.env, ...env } };
  return (await promisify(execFile)(program, [...first, '--file', 'docker-compose.yml', ...args], options))
    .stdout;
}
