import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { Workspaces } from '../../client/index.js';

/** A real worker process on one host, a client, and everything that they make, removed by `stop`. */
export class Rig {
  readonly root = realpathSync(mkdtempSync(path.join(tmpdir(), 'dws-test-')));
  readonly home = path.join(this.root, 'home');
  readonly taskQueue = `dws-${randomUUID()}`;
  readonly gatewayKey = randomUUID();
  readonly workers = [];
  /** What the client warned of. */
  readonly warnings = [];
  private readonly ids = new Set<string>();
  private options;
  address;
  temporal: Client;
  workspaces: Workspaces;

  /** `worker` holds options for every worker, with `env` for its environment `main` for its program, and `launcher` for a command to run it under. */
  async start({ address = process.env.TEMPORAL_ADDRESS, worker = {} } = {}) {
    this.options = worker;
    mkdirSync(this.home, { recursive: true });
    writeFileSync(path.join(this.home, 'gateway-key'), this.gatewayKey);
    this.address = address;
    const connection = await Connection.connect({
      address,
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 1000 },
    });
    this.temporal = new Client({ connection });
    this.workspaces = await this.connect();
    await this.startWorker();
  }

  /** `build` is another build's package, to take the client from. */
  connect(options = {}, build = { Workspaces }) {
    return build.Workspaces.connect({
      client: this.temporal,
      taskQueue: this.taskQueue,
      storage: this.options.storage ?? path.join(this.home, 'blobs'),
      gateway: { key: this.gatewayKey },
      outageTimeoutMs: 60_000,
      onWarning: (message) => this.warnings.push(message),
      ...options,
    });
  }

  /** The variables with which another process, such as the CLI, reaches this rig. */
  get env() {
    return { TEMPORAL_ADDRESS: this.address, DWS_TASK_QUEUE: this.taskQueue, DWS_HOME: this.home };
  }

  async startWorker(overrides = {}) {
    const {
      env,
      launcher: [execPath, ...launcherArguments] = [],
      main = path.join(__dirname, 'worker-main.cjs'),
      ...options
    } = { ...this.options, ...overrides };
    const settings = {
      backends: ['local', 'docker'],
      allowDirs: [path.join(this.root, 'dirs')],
      secrets: { TEST_TOKEN: 'token-marker', OTHER_TOKEN: 'other-marker' },
      ...options,
    };
    const child = fork(main, [JSON.stringify(settings)], {
      env: { ...process.env, ...this.env, WORKER_ONLY: 'worker-only-marker', ...env },
      execPath,
      execArgv: execPath ? [...launcherArguments, process.execPath] : [],
      silent: true,
    });
    const exited = once(child, 'exit');
    const worker = {
      pid: child.pid,
      hostId: '',
      log: '',
      /** Resolves to the exit code. */
      kill: async (signal = 'SIGKILL') => {
        child.kill(signal);
        const [code] = await exited;
        if (this.workers.includes(worker)) this.workers.splice(this.workers.indexOf(worker), 1);
        return code;
      },
    };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (worker.log += chunk));
    if (process.env.DWS_TEST_LOG) child.stderr.pipe(process.stderr);
    const died = exited.then(() => Promise.reject(new Error(`The worker exited:\n${worker.log}`)));
    [worker.hostId] = await Promise.race([once(child, 'message'), died]);
    this.workers.push(worker);
    return worker;
  }

  async restartWorkers(signal = 'SIGKILL') {
    await Promise.all(this.workers.map((worker) => worker.kill(signal)));
    return this.startWorker();
  }

  /** A new workspace id. Its workspace is destroyed when the rig stops. */
  newId() {
    const id = `test-${randomUUID()}`;
    this.ids.add(id);
    return id;
  }

  /** A new directory that the worker allows. */
  newDir() {
    const directory = path.join(this.root, 'dirs', randomUUID());
    mkdirSync(directory, { recursive: true });
    return directory;
  }

  open(spec = { backend: { type: 'local' } }) {
    return this.workspaces.initialize(this.newId(), spec);
  }

  /** The raw Temporal handle of a workspace, as an operator's tools would use it. */
  handleOf({ id }) {
    return this.temporal.workflow.getHandle(`workspace:${id}`);
  }

  async stop() {
    try {
      if (this.workers.length === 0) await this.startWorker();
      const destroy = (id) =>
        this.workspaces
          .get(id)
          .destroy()
          .catch((error) => (error.code === 'not_initialized' ? undefined : Promise.reject(error)));
      // A few at a time: each workflow of a killed worker first waits for that worker, and then must be replayed.
      for (const ids = [...this.ids]; ids.length > 0;) await Promise.all(ids.splice(0, 4).map(destroy));
    } finally {
      await this.workspaces.disconnect();
      await Promise.all(this.workers.map((worker) => worker.kill()));
      await this.temporal.connection.close();
      rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
    }
  }
}

/** A rig for the tests of one file or `describe` block. */
export function useRig(worker = {}) {
  const rig = new Rig();
  beforeAll(() => rig.start({ worker }));
  afterAll(() => rig.stop());
  return rig;
}

export const bash = (workspace, command, options = {}) => workspace.callTool('Bash', { command }, options);

/** Runs a command that must succeed, and returns its output. */
export async function sh(workspace, command) {
  const result = await bash(workspace, command);
  if (result.state !== 'success') throw new Error(`${command} gave ${result.state}: ${result.text}`);
  return result.text;
}

/** Prints what a keeper that crashed has left. Its successor takes over so well that little else would show it. */
export const SHOW_CRASH =
  'cd "$DWS_CALL/../.." && ls journal.jsonl > /dev/null && ! cat last-crash.txt 2> /dev/null';

/** A shell loop that waits for a file, with which a test decides when a command may go on. */
export const awaitFile = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
