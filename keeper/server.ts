import http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { toErrorData, WorkspaceError } from '../protocol/errors.js';
import type { KeeperOptions } from '../protocol/calls/keeper-options.js';
import {
  KEEPER_PROTOCOL,
  type KeeperReply,
  type KeeperRequests,
  type KeeperRoute,
} from '../protocol/calls/keeper.js';
import { Keeper } from './keeper.js';

type Routes = {
  [Route in KeeperRoute]: (
    request: KeeperRequests[Route],
  ) => KeeperReply<Route> | Promise<KeeperReply<Route>>;
};
type Request = Readable & { url?: string };
type Response = Writable & { statusCode: number; headersSent: boolean };

const WINDOW_BYTES = 4 * 1024 * 1024;
/** Each stream whose reader has stalled holds a piece. With the default, enough of those would have calls refused. */
const SESSION_MEGABYTES = 64;
const IDLE_CHECK_MS = 1000;

/**
 * Starts the keeper, and returns the function that gives it a link.
 * That must be a real socket: over any other stream, the end of a session can crash Node.js 18.
 */
export function serve(options: KeeperOptions): (link: Socket) => void {
  const keeper = new Keeper(options);
  const sessions = new Set<http2.Http2Session>();
  const hangUp = () => sessions.forEach((session) => session.close());
  const server = http2.createServer(
    { settings: { initialWindowSize: WINDOW_BYTES }, maxSessionMemory: SESSION_MEGABYTES },
    handler(keeper, hangUp),
  );
  server.on('session', (session) => {
    session.setLocalWindowSize(WINDOW_BYTES);
    sessions.add(session.once('close', () => sessions.delete(session)));
  });

  let links = 0;
  if (options.exitWhenIdle) {
    setInterval(() => {
      if (links === 0 && keeper.idle) process.exit(0);
    }, IDLE_CHECK_MS);
  }
  return (link) => {
    links++;
    link.once('close', () => links--);
    server.emit('connection', link);
  };
}

/** `hangUp` ends every link once its requests are answered. */
export function handler(keeper: Keeper, hangUp?: () => void): (request: Request, response: Response) => void {
  const routes: Routes = {
    hello: () => ({ protocol: KEEPER_PROTOCOL, pid: process.pid }),
    open: (binding) => keeper.open(binding),
    call: (call) => keeper.call(call),
    follow: (request) => keeper.follow(request),
    captures: (request) => keeper.captures(request),
    stored: ({ callId }) => (keeper.markStored(callId), {}),
    shut: (request) => keeper.shut(request).then(() => (hangUp?.(), {})),
    close: (request) => keeper.close(request).then(() => ({})),
    // The link's end is the answer.
    exit: () => process.exit(0),
  };

  async function respond(request: Request, response: Response): Promise<void> {
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://keeper');
    const name = pathname.slice(1);
    const callId = searchParams.get('callId') ?? '';
    if (name === 'outbox') return pipeline(keeper.outbox(callId), response);
    const id = searchParams.get('id') ?? '';
    if (name === 'capture') return pipeline(await keeper.snapshots.framesOf(id), response);
    if (name === 'live') return keeper.live.serve(request, response);

    let reply: unknown = {};
    if (name === 'inbox') await keeper.inbox.receive(callId, searchParams.get('sha256') ?? '', request);
    else if (name === 'frames') await keeper.snapshots.receive(id, request);
    else if (Object.hasOwn(routes, name))
      reply = await routes[name as KeeperRoute]((await json(request)) as never);
    else throw new WorkspaceError('internal', `The keeper has no route ${pathname}.`);
    response.end(JSON.stringify(reply));
  }

  function refuse(response: Response, error: unknown): void {
    if (response.headersSent) throw error;
    response.statusCode = 500;
    response.end(JSON.stringify(toErrorData(error, 'backend_unavailable')));
  }

  return (request, response) => {
    respond(request, response)
      .catch((error: unknown) => refuse(response, error))
      // A reply had begun, or the link is gone.
      .catch(() => response.destroy());
  };
}
