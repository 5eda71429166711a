import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { DYNAMIC_CONFIG } from '../../dist/workers/dev-server.js';
import { findTemporal } from '../../dist/workers/temporal-binary.js';
import { compose, describeCompose, ROOT } from './compose.js';

const run = promisify(execFile);

describeCompose('docker-compose.yml', () => {
  test('is valid, pins its images, checks what stays up, and publishes on loopback only', async () => {
    const { services } = JSON.parse(await compose(['config', '--format', 'json']));
    const { worker, ...pulled } = services;
    for (const { image, restart, healthcheck } of Object.values(pulled)) {
      expect(image).toMatch(/:\d+\.\d+/);
      expect(Boolean(healthcheck)).toBe(Boolean(restart));
    }
    expect(pulled['migrate-database'].image.split(':')[1]).toBe(pulled.temporal.image.split(':')[1]);
    const ports = [worker, ...Object.values(pulled)].flatMap(({ ports = [] }) => ports);
    expect(new Set(ports.map((port) => port.host_ip))).toEqual(new Set(['127.0.0.1']));
  });
});

test('its server is tuned as the dev server is', () => {
  const file = parse(readFileSync(path.join(ROOT, 'deploy/temporal.yaml'), 'utf8'));
  const values = Object.entries(file).map(([key, [{ value }]]) => [key, value]);
  expect(Object.fromEntries(values)).toEqual(DYNAMIC_CONFIG);
});

test('its namespace script creates the namespace, and can run again', async () => {
  const PATH = `${path.dirname(findTemporal())}:${process.env.PATH}`;
  const env = { ...process.env, PATH, TEMPORAL_NAMESPACE: randomUUID() };
  const script = () => run('sh', ['deploy/create-namespace.sh'], { cwd: ROOT, env });
  expect((await script()).stdout).toContain(env.TEMPORAL_NAMESPACE);
  expect(await script()).toEqual({ stdout: '', stderr: '' });
});
