import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import http from 'node:http';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { describeWhen } from '../support/describe-when.js';

/** What a machine starts with. Its programs are this host's /usr, and the Node.js that runs the tests. */
export interface Image {
  home?: string;
  /** Programs to hide. */
  without?: string[];
  /** Executable files, by their path in the home directory. */
  files?: Record<string, string | Buffer>;
}

const NODE = '/opt/machine/node/bin/node';
const ISOLATION = ['--unshare-all', '--uid', '1000', '--gid', '1000', '--die-with-parent', '--new-session'];

export const describeMachines = describeWhen(
  () => spawnSync('bwrap', [...ISOLATION, '--ro-bind', '/', '/', '--proc', '/proc', 'true']).status === 0,
  'bubblewrap, and a kernel that lets it make user namespaces',
);

/**
 * What every provider's stand-in rents out: a home directory, processes and loopback ports of its own, and no other
 * network. The home directory is its disk.
 */
export class Machine {
  readonly home: string;
  private readonly root = fs.mkdtempSync(path.join(tmpdir(), 'dws-machine-'));
  /** The home directory, as this host sees it. */
  readonly disk = path.join(this.root, 'disk');
  private readonly socketPath = path.join(this.root, 'run', 'agent.sock');
  private bwrap?: { pid: number; ready: Promise<unknown>; exited: Promise<unknown> };

  constructor(private readonly image: Image = {}) {
    this.home = image.home ?? '/home/user';
    for (const directory of [this.disk, path.dirname(this.socketPath)]) fs.mkdirSync(directory);
    for (const [name, content] of Object.entries(image.files ?? {})) {
      fs.mkdirSync(path.dirname(path.join(this.disk, name)), { recursive: true });
      fs.writeFileSync(path.join(this.disk, name), content, { mode: 0o755 });
    }
  }

  /** Boots it, or lets its frozen processes go on. */
  async start() {
    this.signalAll('SIGCONT');
    await (this.bwrap ??= this.boot()).ready;
  }

  freeze() {
    this.signalAll('SIGSTOP');
  }

  /** Ends its processes, and keeps its disk. */
  async stop() {
    const { bwrap } = this;
    this.signalAll('SIGKILL');
    this.bwrap = undefined;
    await bwrap?.exited;
  }

  async remove() {
    await this.stop();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Copies the disk. The function that it returns stops the machine, and puts that copy back. */
  saveDisk() {
    const copy = path.join(fs.mkdtempSync(path.join(this.root, 'saved-')), 'disk');
    execFileSync('cp', ['-a', this.disk, copy]);
    return async () => {
      await this.stop();
      fs.rmSync(this.disk, { recursive: true });
      fs.renameSync(copy, this.disk);
    };
  }

  /**
   * Starts a process, which runs on whether or not anyone listens. It yields `{ pid }`, then `{ stdout }` and
   * `{ stderr }` in base64, and once its pipes have closed `{ exitCode }`, which is -1 after a signal.
   */
  async *spawn(argv: string[], { env = {}, cwd = this.home, input = Buffer.alloc(0) } = {}) {
    const query = new URLSearchParams({ command: JSON.stringify({ argv, env, cwd }) });
    const request = this.request('POST', `/?${query}`).on('error', () => undefined);
    const [response] = await once(request.end(input), 'response');
    for await (const line of createInterface(response)) yield JSON.parse(line);
  }

  async run(argv: string[], options = {}) {
    const chunks = { stdout: [], stderr: [] };
    let exitCode;
    for await (const event of this.spawn(argv, options)) {
      for (const name in chunks) if (name in event) chunks[name].push(Buffer.from(event[name], 'base64'));
      exitCode = event.exitCode;
    }
    return { exitCode, stdout: Buffer.concat(chunks.stdout), stderr: Buffer.concat(chunks.stderr) };
  }

  /** Makes the directories, and writes in place. */
  async writeFile(file: string, input: Buffer) {
    const script = 'mkdir -p "$(dirname "$1")" && cat > "$1"';
    const { exitCode, stderr } = await this.run(['sh', '-c', script, 'sh', file], { input });
    if (exitCode !== 0) throw new Error(stderr.toString());
  }

  /** Rejects if nothing listens on the port. */
  async dial(port: number): Promise<Socket> {
    const [, socket] = await once(this.request('CONNECT', `localhost:${port}`).end(), 'connect');
    return socket;
  }

  private request(method: string, path: string) {
    return http.request({ socketPath: this.socketPath, method, path, agent: false });
  }

  private boot() {
    fs.rmSync(this.socketPath, { force: true });
    const hidden = this.image.without ?? [];
    const args = [
      ISOLATION,
      ['/usr', '/etc', '/bin', '/sbin', '/lib', '/lib64'].map((directory) => [
        '--ro-bind-try',
        directory,
        directory,
      ]),
      ['--dev', '/dev', '--proc', '/proc', '--tmpfs', '/tmp', '--tmpfs', '/usr/local'],
      // Node.js may need the libraries that lie beside it.
      ['--ro-bind', path.resolve(process.execPath, '../..'), '/opt/machine/node'],
      ['--ro-bind', path.join(__dirname, 'machine-agent.cjs'), '/opt/machine/agent.cjs'],
      hidden.includes('node') ? [] : ['--symlink', NODE, '/usr/local/bin/node'],
      hidden
        .flatMap((name) => [`/usr/bin/${name}`, `/bin/${name}`])
        .filter((file) => fs.existsSync(file))
        .map((file) => ['--ro-bind', '/dev/null', file]),
      ['--bind', this.disk, this.home, '--bind', path.dirname(this.socketPath), '/run/machine'],
      [NODE, '/opt/machine/agent.cjs'],
    ].flat(2);
    const env = { HOME: this.home, PATH: '/usr/local/bin:/usr/bin:/bin' };
    const child = spawn('bwrap', args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
    const exited = once(child, 'exit');
    const died = exited.then(() => Promise.reject(new Error('The machine did not boot.')));
    return { pid: child.pid, exited, ready: Promise.race([once(child.stdout, 'data'), died]) };
  }

  /** Goes round until there is no new process, since one may fork before its turn. */
  private signalAll(signal: NodeJS.Signals) {
    if (!this.bwrap) return;
    const signalled = new Set<number>();
    for (let before = -1; signalled.size > before;) {
      before = signalled.size;
      for (const pid of descendantsOf(this.bwrap.pid).filter((pid) => !signalled.has(pid))) {
        signalled.add(pid);
        unlessEnded(() => process.kill(pid, signal));
      }
    }
  }
}

function descendantsOf(ancestor: number): number[] {
  const children = new Map<number, number[]>();
  for (const name of fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    const status = unlessEnded(() => fs.readFileSync(`/proc/${name}/status`, 'utf8'));
    const parent = Number(/^PPid:\s*(\d+)/m.exec(status)?.[1]);
    children.set(parent, [...(children.get(parent) ?? []), Number(name)]);
  }
  const below = (pid) => (children.get(pid) ?? []).flatMap((child) => [child, ...below(child)]);
  return below(ancestor);
}

function unlessEnded(action) {
  try {
    return action();
  } catch (error) {
    if (error.code !== 'ESRCH' && error.code !== 'ENOENT') throw error;
  }
}
