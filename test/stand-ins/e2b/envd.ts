// The parts of envd, E2B's agent in each sandbox, that the backend uses.
import { buffer } from 'node:stream/consumers';
import { formOf, reply, type Exchange } from '../server.js';
import type { RentedSandbox } from './sandbox.js';

export const ENVD_PORT = 49983;

/** Connect's envelope: a flag, a length, and JSON. Flag 2 ends the stream. */
function frame(message, flag = 0) {
  const json = Buffer.from(JSON.stringify(message));
  const head = Buffer.from([flag, 0, 0, 0, 0]);
  head.writeUInt32BE(json.length, 1);
  return Buffer.concat([head, json]);
}

/** The process outlives its listener, and what it prints then is lost. The request's deadline kills it alone. */
export async function start(sandbox: RentedSandbox, exchange: Exchange, now: number) {
  const { request, response } = exchange;
  exchange.body = JSON.parse((await buffer(request)).subarray(5).toString());
  const { cmd, args, envs, cwd } = exchange.body.process;
  const timeoutMs = Number(request.headers['connect-timeout-ms'] ?? Infinity);
  const send = (event) => response.write(frame({ event }));

  let pid;
  for await (const { exitCode, ...event } of sandbox.machine.spawn([cmd, ...args], { env: envs, cwd })) {
    if (event.pid) {
      pid = event.pid;
      sandbox.deadlines.set(pid, now + timeoutMs);
      response.writeHead(200, { 'content-type': 'application/connect+json' });
      send({ start: { pid } });
    } else if (exitCode === undefined) send({ data: event });
    else
      send({
        end: { exitCode: exitCode || undefined, exited: exitCode >= 0, status: `exit status ${exitCode}` },
      });
  }
  sandbox.deadlines.delete(pid);
  response.end(frame({}, 2));
}

/** A reply that is to be lost leaves half the file, as an upload that broke off does. */
export async function upload(sandbox: RentedSandbox, { request, response, url, fault }: Exchange) {
  const isForm = request.headers['content-type'].startsWith('multipart/');
  const path = url.searchParams.get('path');
  const bytes = await buffer(isForm ? (await formOf(request)).get('file').stream() : request);
  await sandbox.machine.writeFile(path, fault === 'lost' ? bytes.subarray(0, bytes.length / 2) : bytes);
  reply(response, 200, [{ name: path.split('/').at(-1), type: 'file', path }]);
}
