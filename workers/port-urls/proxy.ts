import http, { type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import { addAbortSignal, pipeline, type Duplex } from 'node:stream';
import { kindOf, toErrorData, WorkspaceError } from '../../protocol/errors.js';
import { limits } from '../../protocol/limits.js';
import type { PortAgent } from './agent.js';
import { requestHeaders, responseHeaders, type Entrance } from './headers.js';

/** One request that has shown a good token. */
export interface Visit extends Entrance {
  request: IncomingMessage;
  response: ServerResponse;
  upgrading: boolean;
  /** What to ask the server for. */
  path: string;
}

/** Passes a request to the port, and its response back, each as fast as the other side takes it. */
export function proxy(visit: Visit, agent: PortAgent, port: number): void {
  const { request, response, upgrading, path } = visit;
  const { method = 'GET' } = request;
  const headers = requestHeaders(request.headers, visit, port);
  if (upgrading) Object.assign(headers, { connection: 'Upgrade', upgrade: request.headers.upgrade });
  const hasBody = 'transfer-encoding' in headers || Number(headers['content-length']) > 0;
  if (upgrading && hasBody) {
    refuse(response, 400, 'A request for an upgrade cannot have a body.');
    return;
  }
  const outgoing = http.request({ agent, method, path, headers });
  const leave = () => outgoing.destroy();
  response.once('close', leave);

  let failure: unknown;
  outgoing.on('error', (error) => (failure = error));
  outgoing.once('close', () => {
    if (response.headersSent || response.destroyed) return;
    // The server may have closed an idle connection just as it was used again.
    const mayRepeat = outgoing.reusedSocket && !hasBody && ['GET', 'HEAD', 'OPTIONS'].includes(method);
    response.off('close', leave);
    if (mayRepeat) proxy(visit, agent, port);
    else explain(response, failure, port);
  });

  /** False if the server's head is one that cannot be sent on, such as that with a status below 100. */
  function passHead({ statusCode = 502, headers }: IncomingMessage, more?: OutgoingHttpHeaders): boolean {
    try {
      response.writeHead(statusCode, { ...responseHeaders(headers, visit, port), ...more });
      // A stream of events may be silent for long.
      if (more || headers['content-length'] === undefined) response.flushHeaders();
      return true;
    } catch {
      response.destroy();
      return false;
    }
  }
  outgoing.once('response', (incoming) => {
    if (passHead(incoming)) pipeline(incoming, response, () => undefined);
  });
  // With no listener, a server that switches protocols unasked has its connection closed.
  if (upgrading) {
    outgoing.once('upgrade', (incoming, socket, head) => {
      if (!passHead(incoming, { connection: 'Upgrade', upgrade: incoming.headers.upgrade }))
        return void socket.destroy();
      response.off('close', leave).detachSocket(request.socket);
      request.socket.write(head);
      join(request.socket, addAbortSignal(agent.signal, socket));
    });
  }
  // Node.js 24 never asks for more of a body that filled its buffer before there was a connection with a larger one.
  if (hasBody) outgoing.once('socket', () => request.pipe(outgoing));
  else outgoing.end();
}

function join(visitor: Duplex, server: Duplex): void {
  pipeline(visitor, server, () => undefined);
  pipeline(server, visitor, () => visitor.destroy());
}

/** The visitor may be a stranger to the service, so it is told the kind of trouble, and none of the details. */
function explain(response: ServerResponse, error: unknown, port: number): void {
  const { code } = toErrorData(error);
  if (!(error instanceof WorkspaceError) || code === 'interrupted')
    refuse(response, 502, `The server on port ${port} gave no usable answer.`);
  else if (code === 'not_found') refuse(response, 502, `Nothing listens on port ${port}.`);
  else if (code === 'too_large')
    refuse(
      response,
      503,
      `The workspace has ${limits.portConnections} connections open, which is the limit.`,
    );
  else if (code === 'not_initialized') refuse(response, 410, 'The workspace no longer exists.');
  else
    refuse(
      response,
      503,
      `The workspace ${kindOf(code) === 'state' ? 'is not open' : 'cannot be reached'} (${code}).`,
    );
}

export function refuse(response: ServerResponse, status: number, message: string): void {
  const headers = {
    'content-type': 'text/plain; charset=utf-8',
    'cache-control': 'no-store',
    connection: 'close',
  };
  response.writeHead(status, headers).end(`${message}\n`);
}
