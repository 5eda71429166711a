// The SDK's own exec has no backpressure and no pings, and its streams never end when the connection drops.
import type { RequestOptions } from 'node:https';
import { PassThrough, Readable, Writable } from 'node:stream';
import { WebSocket, type ClientOptions } from 'ws';
import * as z from 'zod';
import { tailOf } from '../exec-link.js';
import type { KeeperStreams } from '../stream-link.js';

export interface Process extends KeeperStreams {
  /** `undefined` if the process did not start, or the connection ended before it did. */
  exitCode: Promise<number | undefined>;
}

/** They differ only in how to end the standard input, which nothing here does. */
const PROTOCOLS = ['v5.channel.k8s.io', 'v4.channel.k8s.io'];
/** The first byte of each message. */
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3 };
const MESSAGE_BYTES = 4 * 1024 * 1024;
/** Load balancers cut a connection that is idle for a minute. */
const PING_MS = 20_000;

const execStatus = z.object({
  status: z.string(),
  message: z.string().default(''),
  details: z
    .object({ causes: z.array(z.object({ reason: z.string().optional(), message: z.string() })) })
    .optional(),
});

/**
 * Opens the WebSocket of an exec. `signal` lets go of it. The standard error never holds up the output, so it must be read.
 * @throws an error with the `code` and the `body` of the answer, if the server refuses.
 */
export function exec(url: URL, options: RequestOptions, signal: AbortSignal): Promise<Process> {
  signal.throwIfAborted();
  const settings = { ...(options as ClientOptions), perMessageDeflate: false, maxPayload: MESSAGE_BYTES };
  const socket = new WebSocket(url, PROTOCOLS, settings);
  const abort = () => socket.terminate();
  signal.addEventListener('abort', abort);
  socket.once('close', () => signal.removeEventListener('abort', abort));

  return new Promise((resolve, reject) => {
    socket.on('error', reject);
    socket.once('open', () => {
      keepAlive(socket);
      resolve(processOn(socket));
    });
    socket.once('unexpected-response', (_, response) => {
      void tailOf(response).then((body) => {
        reject(Object.assign(new Error('The exec was refused.'), { code: response.statusCode, body }));
        socket.terminate();
      });
    });
  });
}

function processOn(socket: WebSocket): Process {
  // A write that fails means that the socket is closing, which the end of the output reports.
  const stdin = new Writable({
    write: (chunk: Buffer, _, done) =>
      socket.send(Buffer.concat([Buffer.of(CHANNEL.stdin), chunk]), () => done()),
  });
  const stdout = new Readable({ read: () => socket.resume() });
  const stderr = new PassThrough();
  let code: number | undefined;

  socket.on('message', (message: Buffer) => {
    const payload = message.subarray(1);
    if (payload.length === 0) return;
    if (message[0] === CHANNEL.stdout && !stdout.push(payload)) socket.pause();
    if (message[0] === CHANNEL.stderr) stderr.write(payload);
    if (message[0] === CHANNEL.status) {
      const ending = endingOf(payload);
      if (typeof ending === 'number') code = ending;
      else stderr.write(ending);
    }
  });
  const exitCode = new Promise<number | undefined>((resolve) =>
    socket.once('close', () => {
      stdout.push(null);
      stderr.end();
      resolve(code);
    }),
  );
  return { stdin, stdout, stderr, exitCode, detach: () => socket.terminate() };
}

/** The exit code, or else what the runtime said in its place. */
function endingOf(payload: Buffer): number | string {
  try {
    const { status, message, details } = execStatus.parse(JSON.parse(payload.toString()));
    if (status === 'Success') return 0;
    const cause = details?.causes.find(({ reason }) => reason === 'ExitCode');
    return cause ? Number(cause.message) : message;
  } catch {
    return payload.toString();
  }
}

function keepAlive(socket: WebSocket): void {
  let heard = true;
  for (const event of ['message', 'pong']) socket.on(event, () => (heard = true));
  const timer = setInterval(() => {
    // While it is paused for a slow reader, no pong can arrive.
    if (heard || socket.isPaused) socket.ping();
    else socket.terminate();
    heard = socket.isPaused;
  }, PING_MS).unref();
  socket.once('close', () => clearInterval(timer));
}
