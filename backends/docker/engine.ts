import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type Docker from 'dockerode';
import { errnoOf, messageOf, WorkspaceError } from '../../protocol/errors.js';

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
}

/** `heard` restarts the deadline, for requests that last as long as they make progress. */
type Request<Result> = (docker: Docker, abortSignal: AbortSignal, heard: () => void) => Promise<Result>;

/** Reaches one Docker engine. Paths carry no API version, since none suits both Engine 20.10 and 29. */
export class Engine {
  private client: Promise<Docker> | undefined;
  private knownFacts: EngineFacts | undefined;

  constructor(private readonly dockerHost?: string) {}

  /** Runs a request under a deadline. Once it has succeeded, neither that nor `signal` touches its streams. */
  async call<Result>(
    signal: AbortSignal,
    request: Request<Result>,
    deadlineMs = DEADLINE_MS,
  ): Promise<Result> {
    const docker = await (this.client ??= createClient(this.dockerHost));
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
    signal: AbortSignal,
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

  async facts(signal: AbortSignal): Promise<EngineFacts> {
    if (this.knownFacts) return this.knownFacts;
    const info = await this.get<{ NCPU: number; SecurityOptions: string[] | null }>(signal, '/info');
    const has = (option: string) => info.SecurityOptions?.includes(`name=${option}`);
    const users = has('rootless') ? 'rootless' : has('userns') ? 'remapped' : 'same';
    return (this.knownFacts = { cpus: info.NCPU, users });
  }

  /** For reads that dockerode's own methods cannot abort. */
  get<Result>(signal: AbortSignal, path: string, query: object = {}): Promise<Result> {
    return this.call(signal, ({ modem }, abortSignal) => {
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
    return `The Docker engine at ${this.dockerHost ?? (process.env.DOCKER_HOST || 'unix:///var/run/docker.sock')}`;
  }

  private explain(error: unknown): unknown {
    const { statusCode } = error as { statusCode?: number };
    if (statusCode !== undefined) {
      const reason = messageOf(error)
        .replace(/^\(HTTP code \d+\) .*? - /, '')
        .trim();
      return [400, 401, 403].includes(statusCode)
        ? new WorkspaceError('backend_failed', `${this.title} refused a request: ${reason}`)
        : new Refusal(statusCode, reason);
    }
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

async function createClient(dockerHost: string | undefined): Promise<Docker> {
  // It takes a while to load, and many workers never use it.
  const { default: Client } = await import('dockerode');
  try {
    return new Client(dockerHost === undefined ? undefined : addressOf(dockerHost));
  } catch (error) {
    throw new WorkspaceError(
      'backend_failed',
      `The Docker engine's address or certificates cannot be used. Check DOCKER_HOST and DOCKER_CERT_PATH. ${messageOf(error)}`,
    );
  }
}

/** Each field is given, since dockerode fills in those left out from DOCKER_HOST. */
function addressOf(dockerHost: string): Docker.DockerOptions {
  const socketPath = /^unix:\/\/(.+)/.exec(dockerHost)?.[1];
  if (socketPath) return { socketPath, host: undefined, port: undefined, protocol: 'http' };
  const [, host, port] = /^tcp:\/\/([^/]+):(\d+)$/.exec(dockerHost) ?? [];
  if (host) return { host, port, protocol: process.env.DOCKER_CERT_PATH ? 'https' : 'http' };
  throw new Error(`"${dockerHost}" is neither unix://PATH nor tcp://HOST:PORT.`);
}
