import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http2 from 'node:http2';
import path from 'node:path';

const SERVER_NAME = 'temporal.test';
const [UNAVAILABLE, UNAUTHENTICATED] = [14, 16];

function makeCertificates(directory) {
  const issue = (name, ...extra) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    const args = ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...extra];
    execFileSync('openssl', args, { cwd: directory, stdio: 'pipe' });
  };
  const leaf = ['-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'basicConstraints=CA:FALSE'];
  issue('ca');
  issue('server', ...leaf, '-addext', `subjectAltName=DNS:${SERVER_NAME}`);
  issue('client', ...leaf);
}

/** Stands before the test server as Temporal Cloud's front does: it wants a client certificate and an API key. */
export async function startGateway(directory, apiKey) {
  makeCertificates(directory);
  const file = (name) => path.join(directory, name);
  const [ca, cert, key] = ['ca.pem', 'server.pem', 'server.key'].map((name) => readFileSync(file(name)));
  const server = http2.createSecureServer({ ca, cert, key, requestCert: true, rejectUnauthorized: true });
  const upstream = http2.connect(`http://${process.env.TEMPORAL_ADDRESS}`);
  const sessions = new Set();
  server.on('session', (session) => sessions.add(session.on('error', () => undefined)));

  server.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    const refuse = (status) =>
      stream.respond({ 'content-type': 'application/grpc', 'grpc-status': status }, { endStream: true });
    if (headers.authorization !== `Bearer ${apiKey}`) return refuse(UNAUTHENTICATED);
    if (gateway.refuses?.test(headers[':path'])) return refuse(UNAVAILABLE);

    const request = upstream
      .request({ ...headers, authorization: undefined, ':scheme': 'http' })
      .on('error', () => stream.destroy());
    let trailers = {};
    request.on('trailers', (received) => (trailers = received));
    request.on('response', (response) => {
      if (stream.destroyed) return;
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      request.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
    stream.on('close', () => request.close(http2.constants.NGHTTP2_CANCEL)).pipe(request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const gateway = {
    /** Matches the methods that fail as in an outage. */
    refuses: undefined,
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
      TEMPORAL_API_KEY: apiKey,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('ca.pem'),
      TEMPORAL_TLS_CLIENT_CERT_PATH: file('client.pem'),
      TEMPORAL_TLS_CLIENT_KEY_PATH: file('client.key'),
    },
    stop() {
      for (const session of [...sessions, upstream]) session.destroy();
      server.close();
    },
  };
  return gateway;
}
