import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';

export const repository = path.join(__dirname, '../..');
export const INSTALL_MS = 600_000;

/** A directory for the projects of one test file, outside the repository and its node_modules. */
export function useScratch() {
  const scratch = realpathSync(mkdtempSync(path.join(tmpdir(), 'dws-package-')));
  afterAll(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }), INSTALL_MS);
  return scratch;
}

/** A user's project, with a task queue and a state directory of its own. */
export class Project {
  constructor(
    readonly directory,
    type = 'commonjs',
  ) {
    mkdirSync(directory, { recursive: true });
    this.write('package.json', JSON.stringify({ private: true, type }));
  }

  get env() {
    // What `npm run` tells its scripts of this repository must not reach an npm in another project.
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|config_local)_/.test(name),
    );
    const { directory } = this;
    return {
      ...Object.fromEntries(inherited),
      DWS_HOME: path.join(directory, 'home'),
      DWS_TASK_QUEUE: directory,
    };
  }

  write(name, content) {
    writeFileSync(path.join(this.directory, name), content);
  }

  /** Resolves to all that it printed, if it succeeds. */
  async run(program, ...args) {
    try {
      const options = { cwd: this.directory, env: this.env, timeout: INSTALL_MS };
      const { stdout, stderr } = await promisify(execFile)(program, args, options);
      return stdout + stderr;
    } catch (error) {
      throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
    }
  }

  install(source) {
    return this.run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
  }

  /** Runs the demo's job, with a client and a worker that load the package by `import` or by `require`. */
  runDemoJob(how) {
    const load = (name, entry) =>
      how === 'import' ? `import { ${name} } from '${entry}';` : `const { ${name} } = require('${entry}');`;
    cpSync(path.join(repository, 'examples/demo/job.mjs'), path.join(this.directory, 'job.mjs'));
    this.write(
      'worker.js',
      `${load('createWorker', 'durable-workspace/worker')}
      process.on('disconnect', () => process.exit());
      createWorker({ backends: ['local'], allowDirs: [process.argv[2]] }).then((worker) => {
        process.send('ready');
        return worker.run();
      });`,
    );
    this.write(
      'main.js',
      `${load('Workspaces', 'durable-workspace')}
      Promise.all([import('./job.mjs'), Workspaces.connect()]).then(async ([{ runJob }, workspaces]) => {
        await runJob(workspaces, { workerFile: 'worker.js', workdir: process.cwd() + '/work' });
        await workspaces.disconnect();
      });`,
    );
    return this.run(process.execPath, 'main.js');
  }
}
