// An HTTP service with a workspace for each session. It keeps no state, so it can be restarted or run many times over.
//
//   dws dev
//   node examples/service.mjs
//   curl localhost:3000/sessions/ann -H 'Idempotency-Key: 1' -d 'echo hi >> log; cat log'
//   curl localhost:3000/sessions/ann -X DELETE
//
// It has no authentication, and the local backend runs commands as you. Before you expose it, add the one and change
// the other.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Workspaces } from 'durable-workspace';

const STATUS_OF_CODE = { invalid_input: 400, not_initialized: 404, call_conflict: 409 };
const workspaces = await Workspaces.connect();

async function answer(request) {
  // Browsers send this header, and no web page may run commands here.
  if (request.headers.origin) return [403, { error: 'Not from a browser.' }];
  const session = /^\/sessions\/([\w-]+)$/.exec(request.url)?.[1];
  if (session && request.method === 'POST') {
    const workspace = await workspaces.initialize(`session-${session}`, { backend: { type: 'local' } });
    // A request that is sent again with the same key gets the first result, and runs nothing.
    const callId = request.headers['idempotency-key'];
    const result = await workspace.callTool('Bash', { command: await text(request) }, { callId });
    return [200, { output: result.text, exitCode: result.metadata.exitCode }];
  }
  if (session && request.method === 'DELETE') {
    await workspaces.get(`session-${session}`).destroy();
    return [200, {}];
  }
  return [404, { error: 'POST a command to /sessions/NAME, or DELETE that.' }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [
    STATUS_OF_CODE[error.code] ?? 503,
    { error: error.message },
  ]);
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});
server.listen(process.env.PORT ?? 3000, '127.0.0.1', () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
