import { Client } from '@temporalio/client';
import { startDws } from '../support/cli.js';
import { Rig } from '../support/rig.js';

/** A rig whose worker is `dws worker` with JSON logs, configured by the variables in `workerEnv`. */
export class CliRig extends Rig {
  workerEnv = {};
  /** For the client. */
  dataConverter;
  private readonly started = [];

  override connect(options = {}) {
    const client = new Client({ connection: this.temporal.connection, dataConverter: this.dataConverter });
    return super.connect({ client, ...options });
  }

  override async startWorker() {
    const env = { ...this.env, DWS_BACKENDS: 'local', DWS_LOG_FORMAT: 'json', ...this.workerEnv };
    const started = startDws(['worker'], { env });
    const worker = {
      kill: async (signal) => {
        await started.kill(signal);
        this.workers.splice(this.workers.indexOf(worker), 1);
      },
    };
    this.started.push(started);
    this.workers.push(worker);
    await started.printed('Ready.');
    return worker;
  }

  /** All that the workers have printed. */
  get log() {
    return this.started.map(({ output }) => output.stdout + output.stderr).join('');
  }

  get entries() {
    return this.log
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }
}
