// What `dws doctor` checks. Each check returns what it found, or throws an error that says what to change.
import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, rmdir } from 'node:fs/promises';
import path from 'node:path';
import type { Session } from '../../client/session.js';
import { toWorkspaceError } from '../../client/temporal/errors.js';
import { query } from '../../client/temporal/query.js';
import { usableSearchAttributes } from '../../client/temporal/search-attributes.js';
import { quoteForShell } from '../../common/text.js';
import { messageOf } from '../../protocol/errors.js';
import { STATUS_QUERY, WORKSPACE_WORKFLOW, workflowIdOf } from '../../protocol/names.js';
import { searchAttributeNames, searchAttributes } from '../../protocol/workspace/search-attributes.js';
import { stateHome } from '../../storage/home.js';
import { openStorage } from '../../storage/index.js';

const ANSWER_MS = 5000;
const MISSING_ATTRIBUTES = 'Temporal UI cannot filter by those that are missing. Add them with:';

export function checkNode(): string {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major > 20 || (major === 20 && minor >= 19)) return process.version;
  throw new Error(`${process.version} is too old. Install Node.js 20.19 or later.`);
}

export async function checkNamespace({ client, address }: Session): Promise<string> {
  const { namespace } = client.options;
  try {
    await client.withDeadline(Date.now() + ANSWER_MS, () => client.workflow.count(`WorkflowId = '-'`));
    return namespace;
  } catch (error) {
    throw toWorkspaceError(error, address);
  }
}

export async function checkSearchAttributes({ client, address }: Session): Promise<string> {
  const { namespace } = client.options;
  const usable = await usableSearchAttributes(client.connection, namespace);
  const missing = searchAttributeNames.filter((name) => !usable.includes(name));
  if (missing.length === 0) return usable.join(', ');
  const quoted = (word: string) => (/^[\w.:-]+$/.test(word) ? word : quoteForShell(word));
  if (/\.(tmprl\.cloud|api\.temporal\.io)(:|$)/.test(address)) {
    const pairs = missing.map((name) => `--search-attribute ${name}=${searchAttributes[name]}`).join(' ');
    throw new Error(
      `${MISSING_ATTRIBUTES} tcld namespace search-attributes add --namespace ${quoted(namespace)} ${pairs}`,
    );
  }
  const flags = missing.map((name) => `--name ${name} --type ${searchAttributes[name]}`).join(' ');
  throw new Error(
    `${MISSING_ATTRIBUTES} temporal operator search-attribute create --address ${quoted(address)} --namespace ${quoted(namespace)} ${flags}`,
  );
}

/** The server lists a dead worker as polling for minutes, so this starts an empty workflow and queries it. */
export async function checkWorker({ client, taskQueue }: Session): Promise<string> {
  const probe = await client.workflow.start(WORKSPACE_WORKFLOW, {
    workflowId: workflowIdOf(`dws-doctor-${randomUUID()}`),
    taskQueue,
    workflowExecutionTimeout: '1m',
  });
  try {
    await client.withDeadline(Date.now() + ANSWER_MS, () => query(probe, STATUS_QUERY));
    return `answers on the task queue "${taskQueue}"`;
  } catch (cause) {
    throw new Error(
      `None answers on the task queue "${taskQueue}". Start one with "dws worker", or "dws dev".`,
      {
        cause,
      },
    );
  } finally {
    await probe.terminate('dws doctor is done').catch(() => undefined);
  }
}

/** Which way this client's calls take. */
export async function checkGateway({ gateways }: Session): Promise<string> {
  const gateway = await gateways.find();
  if (gateway) return `calls go through ${gateway.notice.url}, on host ${gateway.notice.host}`;
  throw new Error(`Calls go through Temporal alone, which is slower. ${gateways.problem()}`);
}

export async function checkStateDirectory(): Promise<string> {
  const home = stateHome();
  try {
    await mkdir(home, { recursive: true, mode: 0o700 });
    await rmdir(await mkdtemp(path.join(home, 'doctor-')));
    return home;
  } catch (cause) {
    throw new Error(`Cannot write to ${home} (${messageOf(cause)}). Set DWS_HOME to a directory of yours.`, {
      cause,
    });
  }
}

export async function checkStorage(): Promise<string> {
  const storage = openStorage();
  await storage.check();
  return storage.location;
}

export async function checkDocker(): Promise<string> {
  const { Engine } = await import('../../backends/docker/engine.js');
  const signal = AbortSignal.timeout(ANSWER_MS);
  try {
    const engine = new Engine();
    const { Version } = await engine.get<{ Version: string }>(
      { signal, progress: () => undefined },
      '/version',
    );
    const { host, context } = engine.address;
    return `Engine ${Version} at ${host}${context ? `, from the context "${context}"` : ''}`;
  } catch (cause) {
    const problem = signal.aborted ? 'The engine does not answer. Restart it.' : messageOf(cause);
    throw new Error(`${problem} Only a worker that runs docker workspaces needs it.`, { cause });
  }
}
