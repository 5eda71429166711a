// `npm run demo`: starts a Temporal server of its own, runs job.mjs against it, and removes all that it made.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Workspaces } from 'durable-workspace';
// This is the server that `dws dev` runs. Your own code would use that command, or a server that you have.
import { startDevServer } from '../../dist/workers/dev-server.js';
import { runJob } from './job.mjs';

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
// Under `| head` the demo must still clean up.
process.stdout.on('error', () => stop.abort());

// Settings for another installation must not apply here.
for (const name of Object.keys(process.env)) if (/^(TEMPORAL|DWS)_/.test(name)) delete process.env[name];
const root = await mkdtemp(path.join(tmpdir(), 'dws-demo-'));
let server, workspaces;
try {
  server = await startDevServer({ directory: path.join(root, 'temporal') });
  console.log(`Temporal is running on ${server.address}.`);
  Object.assign(process.env, {
    TEMPORAL_ADDRESS: server.address,
    TEMPORAL_CONFIG_FILE: path.join(root, 'none.toml'),
    DWS_HOME: path.join(root, 'home'),
  });

  workspaces = await Workspaces.connect({ onWarning: (message) => console.log(`   (${message})`) });
  await runJob(workspaces, {
    workerFile: new URL('worker.mjs', import.meta.url),
    workdir: path.join(root, 'project'),
    signal: stop.signal,
  });
} catch (error) {
  console.error(stop.signal.aborted ? 'The demo was interrupted.' : `The demo failed: ${error.message}`);
  process.exitCode = stop.signal.aborted ? 130 : 1;
} finally {
  await workspaces?.disconnect();
  await server?.stop();
  await rm(root, { recursive: true, force: true, maxRetries: 3 });
}
