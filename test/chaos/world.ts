import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { freePort, startDevServer } from '../../workers/dev-server.js';
import { Site } from '../egress/site.js';
import { E2bStandIn } from '../stand-ins/e2b/index.js';
import { startPrivateEngine } from '../support/docker.js';
import { ModelServer } from '../support/model-server.js';
import { Rig } from '../support/rig.js';
import { Service } from './service.js';

/** Notes each call in the workdir, where the checker can count it. */
const MCP_SERVER = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === 'tools/call') require('fs').appendFileSync('notes', params.arguments.id + '\\n');
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'notes', version: '1' } },
    'tools/list': { tools: [{ name: 'note', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'noted' }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: result ?? {} }));
})`;

/** A secret that only the egress proxy may use. */
export const TOKEN = 'chaos-secret-marker';

export const KEEPER_OR_LINK = /^\S*node \S*\/keeper[\w-]*\.cjs |^cat $/;
const COMMAND_OR_SERVER = /^\/bin\/sh -c \nrelay|^node -e require\('readline/;

/** Everything that the chaos run may break: all of it real processes, and all of it the run's own. */
export class World {
  readonly rig = new Rig();
  readonly e2b = new E2bStandIn();
  readonly site = new Site();
  readonly models = new ModelServer();
  private readonly directory = mkdtempSync(path.join(tmpdir(), 'dws-chaos-'));
  /** Calls that a fault has started. */
  readonly unfinished = [];
  readonly store = path.join(this.directory, 'store');
  private port;
  engine;
  server;
  build;
  /** The client processes. The first is on the task queue of `rig`. */
  readonly services: Service[] = [];

  get service() {
    return this.services[0];
  }

  get longestWaitMs() {
    return Math.max(...this.services.map(({ longestWaitMs }) => longestWaitMs));
  }

  /** The worker and the client of a `release`, or of a `breached` build, take the place of those in dist/. */
  async start({ release, breached }) {
    const build = (this.build = release ?? breached);
    this.port = await freePort();
    // A file system of its own, so that a fault can fill it.
    mkdirSync(this.store, { recursive: true });
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=256m', 'tmpfs', this.store]);
    [this.engine] = await Promise.all([
      startPrivateEngine(),
      this.startServer(),
      ...[this.e2b, this.site, this.models].map((standIn) => standIn.start()),
    ]);
    const env = {
      ...this.e2b.env,
      ...this.models.env,
      DOCKER_HOST: this.engine.dockerHost,
      NODE_EXTRA_CA_CERTS: this.site.authorityFile,
      NODE_OPTIONS: `--require ${path.join(__dirname, '../egress/resolver.cjs')}`,
    };
    const egress = !release && {
      secrets: { TOKEN },
      secretHosts: { TOKEN: ['secure.test:*'] },
      allowPrivate: ['127.0.0.2:*'],
    };
    const backends = ['local', 'docker', 'e2b', 'bubblewrap'];
    await this.rig.start({
      address: this.server.address,
      worker: { backends, env, main: build?.main, storage: this.store, ...egress },
    });
    await this.rig.startWorker();
    if (breached) {
      await this.rig.workspaces.disconnect();
      this.rig.workspaces = await this.rig.connect({}, await import(build.directory));
    }
    this.services.push(
      new Service({ ...this.rig.env, DWS_STORAGE: this.store, DWS_CHAOS_BUILD: build?.directory }),
    );
  }

  async startServer() {
    this.server = await startDevServer({
      directory: this.directory,
      port: this.port,
      untuned: process.env.CHAOS_UNTUNED === '1',
    });
  }

  /** A new workspace, with `disk`: its workdir as this host sees it. */
  async open(type) {
    const backend =
      type === 'docker' ? { type, baseImage: this.engine.image, hostWorkdir: this.rig.newDir() } : { type };
    const ws = await this.rig.open({
      backend,
      defaultMcps: [{ name: 'notes', command: 'node', args: ['-e', MCP_SERVER] }],
      lifecycle: { pauseAfterIdleMs: 2000 },
      limits: { historyEvents: 400, outageTimeoutMs: 120_000 },
    });
    return { id: ws.id, type, disk: await this.diskOf(ws.id) };
  }

  async diskOf(id) {
    const { backend, workdir, spec } = await this.rig.workspaces.get(id).status();
    if (backend === 'e2b') return path.join(this.e2b.sandboxesOf({ id })[0].machine.disk, 'workspace');
    return spec.backend.hostWorkdir ?? workdir;
  }

  processes() {
    return readdirSync('/proc')
      .filter((name) => /^\d+$/.test(name))
      .flatMap((pid) => {
        try {
          const [args, stat] = ['cmdline', 'stat'].map((file) =>
            readFileSync(`/proc/${pid}/${file}`, 'utf8'),
          );
          const parent = Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[1]);
          return [{ pid: Number(pid), parent, args: args.replaceAll('\0', ' ') }];
        } catch {
          return [];
        }
      });
  }

  /** The keepers, commands and MCP servers that descend from this run, or from something in its directories. */
  sandboxProcesses() {
    const all = this.processes();
    const roots = [
      ...['local', 'bubblewrap'].map((backend) => path.join(this.rig.home, backend)),
      this.engine.dockerHost.replace(/^unix:..|docker.sock$/g, ''),
    ];
    const byPid = new Map(all.map((one) => [one.pid, one]));
    const isOurs = (one) =>
      one !== undefined &&
      (one.parent === process.pid ||
        roots.some((root) => one.args.includes(root)) ||
        isOurs(byPid.get(one.parent)));
    return all.filter(
      (one) => isOurs(one) && (KEEPER_OR_LINK.test(one.args) || COMMAND_OR_SERVER.test(one.args)),
    );
  }

  async stop() {
    for (const service of this.services) service.stop();
    try {
      await this.rig.stop();
    } finally {
      await Promise.all([this.server?.stop(), this.engine?.remove(), this.e2b.stop()]);
      for (const standIn of [this.site, this.models]) standIn.stop();
      spawnSync('umount', ['--lazy', this.store]);
      rmSync(this.directory, { recursive: true, force: true });
    }
  }
}
