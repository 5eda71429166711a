// Runs inside a machine, and does there what only a process in its namespaces can: start commands, and dial ports.
const { spawn } = require('node:child_process');
const http = require('node:http');
const net = require('node:net');

// So that a test's `pkill node` spares it, as it would a provider's own agent.
process.title = 'machine-agent';

/** The request's body is the command's input. Each line of the response is one event. */
function run(request, response) {
  const { argv, env, cwd } = JSON.parse(new URL(request.url, 'http://agent').searchParams.get('command'));
  // The caller hangs up. If this side did, the end of a large request could fail with EPIPE, and take the reply with it.
  response.setHeader('connection', 'keep-alive');
  const emit = (event) => response.write(`${JSON.stringify(event)}\n`);
  const child = spawn(argv[0], argv.slice(1), { cwd, env: { ...process.env, ...env }, detached: true });
  emit({ pid: child.pid });
  request.pipe(child.stdin).on('error', () => undefined);
  for (const name of ['stdout', 'stderr'])
    child[name].on('data', (data) => emit({ [name]: data.toString('base64') }));
  child.on('error', (error) => emit({ stderr: Buffer.from(error.message).toString('base64') }));
  child.on('close', (code) => response.end(`${JSON.stringify({ exitCode: code ?? -1 })}\n`));
}

function dial(request, outer) {
  const inner = net.connect(Number(request.url.split(':')[1]), '127.0.0.1', () => {
    outer.write('HTTP/1.1 200 OK\r\n\r\n');
    outer.pipe(inner).pipe(outer);
  });
  inner.on('error', () => outer.destroy());
  outer.on('error', () => inner.destroy());
}

http
  .createServer({ requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: 2 ** 20 }, run)
  .on('connect', dial)
  .listen('/run/machine/agent.sock', () => console.log('ready'));
