import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type Docker from 'dockerode';
import { errnoOf, messageOf, WorkspaceError } from '../../protocol/errors.js';
import type { Step } from '../backend.js';
import { requestLimitMs } from '../step.js';
import { addressOf, findEngine, type EngineAddress } from './address.js';

const DEADLINE_MS = 30_000;

/** The engine understood a request, and said no. Unless it is handled, it counts as an outage. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
  ) {
    super(`The Docker engine answered ${status}: ${reason}`);
  }
}

/** Podman ends an answer of 500 so when a rival removes the thing during the request. A moment later, it answers 404. */
const JUST_REMOVED = /(no such (container|volume|exec session)|has already been removed)$/;

/** The engine's answer in an error of dockerode's, if it has one. */
export function refusalIn(error: unknown): Refusal | undefined {
  const { statusCode } = error as { statusCode?: number };
  if (statusCode === undefined) return undefined;
  const reason = messageOf(error)
    .replace(/^\(HTTP code \d+\) .*? - /, '')
    .trim();
  return new Refusal(statusCode === 500 && JUST_REMOVED.test(reason) ? 404 : statusCode, reason);
}

export function isRefusal(error: unknown, ...statuses: number[]): error is Refusal {
  return error instanceof Refusal && (statuses.length === 0 || statuses.includes(error.status));
}

/** Turns "there is no such thing" into `undefined`. */
export function unlessMissing(error: unknown): undefined {
  if (!isRefusal(error, 404)) throw error;
}

export interface EngineFacts {
  cpus: number;
  /** How users in a container relate to the host's. */
  users: 'same' | 'rootless' | 'remapped';
  selinux: boolean;
  snap: boolean;
  podman: boolean;
}

interface Info {
  NCPU: number;
  SecurityOptions: string[] | null;
  OperatingSystem?: string;
  KernelVersion?: string;
  DockerRootDir?: string;
  BuildahVersion?: string;
}

/** `restartDeadline` is for requests that last as long as they make progress. */
type Request<Result> = (
  docker: Docker,
  abortSignal: AbortSignal,
  restartDeadline: () => void,
) => Promise<Result>;

/** Reaches one Docker engine. Paths carry no API version, since none suits both Engine 20.10 and 29. */
export class Engine {
  private knownAddress: EngineAddress | undefined;
  private client: Promise<Docker> | undefined;
  private knownFacts: EngineFacts | undefined;

  constructor(private readonly dockerHost?: string) {}

  /** Found once, since a worker's sandboxes would look lost on another engine. */
  get address(): EngineAddress {
    return (this.knownAddress ??= this.dockerHost === undefined ? findEngine() : addressOf(this.dockerHost));
  }

  /** Runs a request under a deadline. Once it has succeeded, neither that nor the step's end touches its streams. */
  async call<Result>(
    step: Step,
    request: Request<Result>,
    deadlineMs = requestLimitMs(step, DEADLINE_MS),
  ): Promise<Result> {
    const docker = await (this.client ??= createClient(this.address));
    const { signal } = step;
    signal.throwIfAborted();

    const attempt = new AbortController();
    const abandoned = new Promise<never>((_, reject) =>
      attempt.signal.addEventListener('abort', () => reject(attempt.signal.reason as Error)),
    );
    const abort = () => attempt.abort(signal.reason);
    const expire = () =>
      attempt.abort(new Error(`${this.title} gave no answer for ${deadlineMs / 1000} seconds.`));
    const timer = setTimeout(expire, deadlineMs);
    signal.addEventListener('abort', abort);
    try {
      return await Promise.race([abandoned, request(docker, attempt.signal, () => timer.refresh())]);
    } catch (error) {
      if (attempt.signal.aborted) throw error;
      attempt.abort(error);
      const explained = this.explain(error);
      // The engine may have come back with other settings.
      if (!isRefusal(explained, 304, 404, 409)) this.knownFacts = undefined;
      throw explained;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
  }

  /** Repeats `attempt` until it gives a result, while the engine finishes what another worker asked of it. */
  async until<Result>(
    { signal }: Step,
    what: string,
    attempt: () => Promise<Result | undefined>,
  ): Promise<Result> {
    for (const end = Date.now() + DEADLINE_MS; Date.now() < end;) {
      const result = await attempt();
      if (result !== undefined) return result;
      await sleep(25, undefined, { signal });
    }
    throw new Error(`${this.title} did not ${what} in ${DEADLINE_MS / 1000} seconds.`);
  }

  async facts(step: Step): Promise<EngineFacts> {
    return (this.knownFacts ??= factsIn(await this.get<Info>(step, '/info')));
  }

  /** For reads that dockerode's own methods cannot abort. */
  get<Result>(step: Step, path: string, query: object = {}): Promise<Result> {
    return this.call(step, ({ modem }, abortSignal) => {
      const dial = promisify(modem.dial.bind(modem)) as (options: object) => Promise<Result>;
      // A query goes in `options`, after a path that ends in "?". One written into the path loses its last character.
      return dial({
        method: 'GET',
        path: `${path}?`,
        options: query,
        abortSignal,
        statusCodes: { 200: true },
      });
    });
  }

  private get title(): string {
    const { host, context } = this.address;
    return `The Docker engine at ${host}${context ? ` (the context "${context}")` : ''}`;
  }

  private explain(error: unknown): unknown {
    const refusal = refusalIn(error);
    if (refusal && [400, 401, 403].includes(refusal.status))
      return new WorkspaceError('backend_failed', `${this.title} refused a request: ${refusal.reason}`);
    if (refusal) return refusal;
    const errno = errnoOf(error);
    if (error instanceof WorkspaceError || errno === undefined) return error;
    if (errno === 'EACCES' || errno === 'EPERM') {
      return new WorkspaceError(
        'backend_failed',
        `${this.title} denied this user permission. Add the worker's user to the socket's group, which is usually "docker", or set DOCKER_HOST to another engine.`,
      );
    }
    return new Error(
      `${this.title} cannot be reached (${messageOf(error)}). Start it, or set DOCKER_HOST to one that runs.`,
      { cause: error },
    );
  }
}

async function createClient({ options }: EngineAddress): Promise<Docker> {
  // It takes a while to load, and many workers never use it.
  const { default: Client } = await import('dockerode');
  try {
    return new Client(options);
  } catch (error) {
    throw new WorkspaceError(
      'backend_failed',
      `The Docker engine's address or certificates cannot be used. Check DOCKER_HOST and DOCKER_CERT_PATH. ${messageOf(error)}`,
    );
  }
}

function factsIn(info: Info): EngineFacts {
  const has = (option: string) => info.SecurityOptions?.includes(`name=${option}`) ?? false;
  // Docker Desktop for Linux shows the host's user as root, as a rootless engine does. Under WSL, it does not.
  const desktopForLinux =
    process.platform === 'linux' &&
    info.OperatingSystem === 'Docker Desktop' &&
    info.KernelVersion?.includes('linuxkit');
  return {
    cpus: info.NCPU,
    users: has('rootless') || desktopForLinux ? 'rootless' : has('userns') ? 'remapped' : 'same',
    podman: info.BuildahVersion !== undefined,
    selinux: has('selinux'),
    snap: info.DockerRootDir?.startsWith('/var/snap/') ?? false,
  };
}
