import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { S3 } from '@aws-sdk/client-s3';

const weed = process.env.DWS_TEST_WEED ?? 'weed';
const HOST = '127.0.0.1';
const Bucket = 'dws-test';
const credentials = { accessKeyId: 'test-key', secretAccessKey: 'test-secret' };

/** `describe`, where SeaweedFS is installed. Elsewhere it skips, and in CI it fails. */
export function describeS3(name: string, body: () => void): void {
  if (spawnSync(weed, ['version']).status === 0) describe(name, body);
  else if (process.env.CI !== 'true') describe.skip(name, body);
  else {
    test(name, () => {
      throw new Error('These tests need SeaweedFS. Put weed on PATH, or set DWS_TEST_WEED to it.');
    });
  }
}

/** Variables that leave the AWS SDK no endpoint or credentials to fall back on but the test's own. */
export function s3Env(endpoint: string): Record<string, string> {
  return {
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_SESSION_TOKEN: '',
    AWS_PROFILE: '',
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
}

export interface S3Server {
  /** A value for DWS_STORAGE. */
  location: string;
  /** Every process that opens `location` needs these. */
  env: Record<string, string>;
  stop(): Promise<void>;
}

/** Starts SeaweedFS on loopback, with one empty bucket. */
export async function startS3(): Promise<S3Server> {
  const directory = mkdtempSync(join(tmpdir(), 'dws-s3-'));
  const identity = {
    name: 'test',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(join(directory, 's3.json'), JSON.stringify({ identities: [identity] }));
  const portFlags = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [
    `${part}.port`,
    `${part}.port.grpc`,
  ]);
  const ports = await freePorts(portFlags.length);
  const flags = {
    ...Object.fromEntries(portFlags.map((flag, index) => [flag, ports[index]])),
    dir: directory,
    ip: HOST,
    'ip.bind': HOST,
    'master.telemetry': false,
    'master.raftHashicorp': true,
    'master.electionTimeout': '500ms',
    'master.volumeSizeLimitMB': 1024,
    'volume.max': 100,
    'volume.minFreeSpace': 0,
    'filer.localSocket': join(directory, 'filer.sock'),
    s3: true,
    's3.config': join(directory, 's3.json'),
    's3.localSocket': join(directory, 's3.sock'),
    's3.port.iceberg': 0,
  };
  const log = openSync(join(directory, 'log'), 'w');
  const args = Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`);
  const server = spawn(weed, ['server', ...args], { cwd: directory, stdio: ['ignore', log, log] });
  closeSync(log);
  const exited = once(server, 'exit');
  const stop = async () => {
    server.kill('SIGKILL');
    await exited;
    rmSync(directory, { recursive: true, force: true });
  };

  const endpoint = `http://${HOST}:${ports[0]}`;
  for (const deadline = Date.now() + 60_000; ; await sleep(100)) {
    try {
      await writeOnce(endpoint);
      return { location: `s3://${Bucket}/blobs?endpoint=${endpoint}`, env: s3Env(endpoint), stop };
    } catch (cause) {
      if (server.exitCode === null && Date.now() < deadline) continue;
      const tail = readFileSync(join(directory, 'log'), 'utf8').slice(-2000);
      await stop();
      throw new Error(`SeaweedFS did not start:\n${tail}`, { cause });
    }
  }
}

export function s3Client(endpoint: string): S3 {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  return new S3({
    endpoint,
    credentials,
    region: 'us-east-1',
    forcePathStyle: true,
    defaultsMode: 'standard',
  });
}

/** The gateway answers before the volumes behind it can take a write. */
async function writeOnce(endpoint: string): Promise<void> {
  const s3 = s3Client(endpoint);
  try {
    await s3.headBucket({ Bucket }).catch(() => s3.createBucket({ Bucket }));
    await s3.putObject({ Bucket, Key: 'ready', Body: Buffer.alloc(4096) });
    await s3.deleteObject({ Bucket, Key: 'ready' });
  } finally {
    s3.destroy();
  }
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
