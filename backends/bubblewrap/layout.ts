import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { bundledRipgrep } from '../host/inherited.js';

/** Paths as the sandbox sees them. */
export const WORKDIR = '/workspace';
export const STATE_DIR = '/var/lib/dws';
export const CONTROL_DIR = '/run/dws';
export const RIPGREP = '/opt/dws/rg';
const NODE_PREFIX = '/opt/dws/node';

const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];

/** What programs need of /etc. The rest may hold secrets that the worker's user can read. */
const ETC =
  `alternatives ca-certificates crypto-policies fonts group hosts ld.so.cache ld.so.conf ld.so.conf.d
  localtime mime.types nsswitch.conf os-release passwd pki/ca-trust pki/tls/cert.pem pki/tls/certs protocols
  resolv.conf services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo`.split(/\s+/);

const ENVIRONMENT = {
  PATH: `${NODE_PREFIX}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`,
  HOME: WORKDIR,
  LANG: 'C.UTF-8',
};

/** Paths are the host's. */
export interface Layout {
  workdir: string;
  stateDir: string;
  controlDir: string;
  network: boolean;
  /** Directories that must not show even if they lie in a system directory, as /usr/src/app does. */
  hidden: string[];
}

/** The options for `bwrap` that decide what a sandbox can see and do. */
export function isolationArguments({ workdir, stateDir, controlDir, network, hidden }: Layout): string[] {
  const masked = withinSystem([homedir(), ...hidden]);
  const ripgrep = bundledRipgrep();
  // The kernel lets root's user id change many settings in /proc with no capability at all.
  const readOnly = ['/', '/dev', ...masked, ...(process.getuid?.() === 0 ? ['/proc'] : [])];
  return [
    ['--unshare-user', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
    network ? [] : ['--unshare-net'],
    ['--new-session', '--cap-drop', 'ALL', '--hostname', 'localhost', '--chdir', '/', '--clearenv'],
    ...Object.entries(ENVIRONMENT).map(([name, value]) => ['--setenv', name, value]),
    ...SYSTEM.map(asOnHost),
    ...ETC.map((name) => ['--ro-bind-try', `/etc/${name}`, `/etc/${name}`]),
    ...masked.map((directory) => ['--tmpfs', directory]),
    ['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/dev/shm', '--tmpfs', '/tmp'],
    ...workersNode(),
    ripgrep ? ['--ro-bind', ripgrep, RIPGREP] : [],
    ['--ro-bind', controlDir, CONTROL_DIR, '--bind', stateDir, STATE_DIR, '--bind', workdir, WORKDIR],
    ...readOnly.map((mount) => ['--remount-ro', mount]),
  ].flat();
}

function asOnHost(directory: string): string[] {
  const found = lstatSync(directory, { throwIfNoEntry: false });
  if (!found) return [];
  return found.isSymbolicLink()
    ? ['--symlink', readlinkSync(directory), directory]
    : ['--ro-bind', directory, directory];
}

/** Parents come before their children. */
function withinSystem(directories: string[]): string[] {
  const real = directories.flatMap((directory) => realPathOf(directory) ?? []);
  return [...new Set(real)].filter((found) => SYSTEM.some((system) => found.startsWith(`${system}/`))).sort();
}

/** The worker's Node.js and the npm beside it, and nothing else of the directory that they are installed in. */
function workersNode(): string[][] {
  const node = ['--ro-bind', process.execPath, `${NODE_PREFIX}/bin/node`];
  const npm = realPathOf(path.join(process.execPath, '../../lib/node_modules/npm'));
  if (!npm) return [node];
  const inside = `${NODE_PREFIX}/lib/node_modules/npm`;
  return [
    node,
    ['--ro-bind', npm, inside],
    ...['npm', 'npx'].map((name) => [
      '--symlink',
      `${inside}/bin/${name}-cli.js`,
      `${NODE_PREFIX}/bin/${name}`,
    ]),
  ];
}

function realPathOf(target: string): string | undefined {
  try {
    return realpathSync(target);
  } catch {
    return undefined;
  }
}
