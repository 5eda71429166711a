import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Machine } from './machine.js';

/** A status to answer with instead; `lost`, which does the work and hangs up; or `silent`, which does nothing. */
type Fault = number | 'lost' | 'silent';

export interface Exchange {
  /** The stand-in's name for the kind of request. */
  route: string;
  url: URL;
  request: http.IncomingMessage;
  response: http.ServerResponse;
  /** The JSON that was sent, once the route has read it. */
  body?;
  fault?: Fault;
}

/** The loopback HTTP server of a provider's stand-in. It records requests, and fails them on demand. */
export abstract class StandInServer {
  url: string;
  readonly exchanges: Exchange[] = [];
  private faults: { route: string; fault: Fault; times: number }[] = [];
  private readonly server = http.createServer(
    { requestTimeout: 0, keepAliveTimeout: 0 },
    (request, response) => {
      this.receive(request, response).catch((error) => {
        if (response.headersSent) response.destroy();
        else refuse(response, 500, error.message);
      });
    },
  );

  protected abstract routeOf(request: http.IncomingMessage, url: URL): string;
  protected abstract handle(exchange: Exchange): Promise<unknown>;

  async start() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async stop() {
    this.server.close().closeAllConnections();
  }

  /** Fails the next requests of a route. `times` in the result counts down. */
  fail(route: string, fault: Fault, times = 1) {
    const rule = { route, fault, times };
    this.faults.push(rule);
    return rule;
  }

  /** Ends all faults, and hangs up on whoever waits in silence. */
  heal() {
    this.faults = [];
    for (const { fault, response } of this.exchanges) if (fault === 'silent') response.destroy();
  }

  seen(route: string) {
    return this.exchanges.filter((exchange) => exchange.route === route);
  }

  private async receive(request, response) {
    const url = new URL(request.url, this.url);
    const route = this.routeOf(request, url);
    const rule = this.faults.find((rule) => rule.route === route && rule.times > 0);
    if (rule) rule.times--;
    const exchange = { route, url, request, response, fault: rule?.fault };
    this.exchanges.push(exchange);

    if (exchange.fault === 'silent') return;
    if (typeof exchange.fault === 'number') return refuse(response, exchange.fault, 'Injected failure');
    if (exchange.fault === 'lost') response.writeHead = () => response.destroy();
    return this.handle(exchange);
  }
}

export function reply(response: http.ServerResponse, status: number, body?: unknown, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export const refuse = (response, code: number, message: string) => reply(response, code, { code, message });

/** Passes a request on to a machine's port, and streams both ways. Resolves to false if no answer came. */
export async function proxy(
  machine: Machine,
  port: number,
  { request, response }: Exchange,
  path = request.url,
) {
  const socket = await machine.dial(port).catch(() => undefined);
  if (!socket) return false;
  const headers = { ...request.headers, connection: 'close' };
  const inner = http.request({ method: request.method, path, headers, createConnection: () => socket });
  response.once('close', () => inner.destroy());
  request.pipe(inner).on('error', () => undefined);
  const [answer] = await once(inner, 'response').catch(() => []);
  if (!answer) return false;
  await pipeline(
    answer,
    response.writeHead(answer.statusCode, { ...answer.headers, connection: 'keep-alive' }),
  );
  return true;
}

/** Parses a multipart body. */
export async function formOf(request: http.IncomingMessage) {
  const headers = { 'content-type': request.headers['content-type'] };
  return new Response(new Uint8Array(await buffer(request)), { headers }).formData();
}

/** A stand-in whose sandboxes are plain records, each with its `machine`. */
export abstract class RentingServer extends StandInServer {
  readonly sandboxes = new Set();
  /** Lists give every sandbox, as a server would that does not know the filter. */
  ignoresFilters = false;

  async remove(sandbox) {
    this.sandboxes.delete(sandbox);
    await sandbox.machine.remove();
  }

  override async stop() {
    await super.stop();
    await Promise.all([...this.sandboxes].map((sandbox) => this.remove(sandbox)));
  }

  /** The sandboxes that have all of the `wanted` pairs in that field. */
  protected matching(field: string, wanted: [string, unknown][]) {
    const matches = (sandbox) => wanted.every(([name, value]) => sandbox[field][name] === value);
    return [...this.sandboxes].filter((sandbox) => this.ignoresFilters || matches(sandbox));
  }
}
