import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from '@temporalio/client';
import { errnoOf } from '../../protocol/errors.js';
import type { ConnectOptions } from '../connect.js';
import { isBehindQuery, isThrottled, toWorkspaceError } from './errors.js';
import type { Lookout } from './lookout.js';
import { temporalSettings, unreachable } from './settings.js';

export const OUTAGE_TIMEOUT_MS = 20_000;
const RETRY_MS = 500;
const QUERY_RETRY_MS = 40;

type Interceptor = ReturnType<typeof makeGrpcRetryInterceptor>;

export async function connectClient(
  options: ConnectOptions,
  lookout: Lookout,
  closed: AbortSignal,
): Promise<Client> {
  const { namespace, connectionOptions } = temporalSettings(options);
  const giveUpAt = Date.now() + (options.outageTimeoutMs ?? OUTAGE_TIMEOUT_MS);
  for (;;) {
    try {
      const connection = await Connection.connect({
        ...connectionOptions,
        connectTimeout: '3s',
        interceptors: [retrying(lookout, closed)],
        // By default gRPC may take two minutes to notice that a server is back.
        channelArgs: { 'grpc.max_reconnect_backoff_ms': 1000 },
      });
      return new Client({ connection, namespace, dataConverter: options.dataConverter });
    } catch (error) {
      const known = toWorkspaceError(error, connectionOptions.address);
      if (known.code === 'not_allowed') throw known;
      // Someone who has yet to start a server should hear so at once, unless they chose to wait.
      const hopeless =
        options.outageTimeoutMs === undefined && (await nothingListensAt(connectionOptions.address));
      if (hopeless || Date.now() >= giveUpAt)
        throw isThrottled(error) ? known : unreachable(connectionOptions, error);
    }
    await sleep(RETRY_MS);
  }
}

async function nothingListensAt(address: string): Promise<boolean> {
  const [, host = address, port = 7233] = /^\[?(.+?)\]?:(\d+)$/.exec(address) ?? [];
  const socket = connect({ host, port: Number(port), signal: AbortSignal.timeout(RETRY_MS) });
  return once(socket, 'connect')
    .then(
      () => false,
      (error: unknown) => ['ECONNREFUSED', 'ENOTFOUND'].includes(errnoOf(error) ?? ''),
    )
    .finally(() => socket.destroy());
}

/**
 * Temporal's own retries, with three changes: the lookout hears of each refusal, none goes to a closed connection, and a
 * query does not wait seconds for a workflow task that takes a moment.
 */
function retrying(lookout: Lookout, closed: AbortSignal): Interceptor {
  const usual = defaultGrpcRetryOptions();
  const errorOf = (status: { details: string }) => Object.assign(new Error(status.details), status);
  const interceptor = makeGrpcRetryInterceptor({
    ...usual,
    delayFunction: (attempt, status) =>
      isBehindQuery(errorOf(status)) ? attempt * QUERY_RETRY_MS : usual.delayFunction(attempt, status),
    retryableDecider(attempt, status) {
      lookout.noteRefusal(errorOf(status));
      return !closed.aborted && usual.retryableDecider(attempt, status);
    },
  });
  return (options, nextCall) => {
    let first: ReturnType<typeof nextCall> | undefined;
    // A retry that is due after the connection has closed would throw from its timer, and end the process.
    const nothing = { start() {}, sendMessage() {}, halfClose() {} } as unknown as ReturnType<
      typeof nextCall
    >;
    return interceptor(options, (next) =>
      !first ? (first = nextCall(next)) : closed.aborted ? nothing : nextCall(next),
    );
  };
}
