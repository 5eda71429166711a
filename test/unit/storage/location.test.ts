import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { stateHome } from '../../../storage/home.js';
import { openStorage } from '../../../storage/index.js';

const useEnv = (env: NodeJS.ProcessEnv) => jest.replaceProperty(process, 'env', env);
afterEach(() => jest.restoreAllMocks());

test.each([
  [{ DWS_HOME: 'here', XDG_STATE_HOME: '/state' }, resolve('here')],
  [{ DWS_HOME: '', XDG_STATE_HOME: '/state' }, '/state/durable-workspace'],
  [{ XDG_STATE_HOME: 'relative' }, join(homedir(), '.local/state/durable-workspace')],
])('with %j the home is %s', (env, home) => {
  useEnv(env);
  expect(stateHome()).toBe(home);
});

test('the argument wins over DWS_STORAGE, and that over the home', () => {
  useEnv({ DWS_STORAGE: '/env' });
  expect(openStorage('/given', '/home').location).toBe('/given');
  expect(openStorage(undefined, '/home').location).toBe('/env');
  useEnv({ DWS_STORAGE: '', DWS_HOME: '/dws' });
  expect(openStorage(undefined, '/home').location).toBe('/home/blobs');
  expect(openStorage().location).toBe('/dws/blobs');
});

test.each([
  ['blobs', resolve('blobs')],
  ['~/blobs', join(homedir(), 'blobs')],
  ['/blobs/\r', '/blobs'],
  ['file:///my%20blobs/', '/my blobs'],
  ['s3://bucket', 's3://bucket'],
  ['S3://bucket//a b/?region=x&endpoint=http://127.0.0.1:1', 's3://bucket/a b?endpoint=http://127.0.0.1:1'],
])('%j is %s', (given, location) => {
  expect(openStorage(given).location).toBe(location);
});

test.each([
  'gs://bucket',
  'file://host/path',
  's3://',
  's3:/bucket',
  's3://key:hunter2@bucket',
  's3://bucket?secret=hunter2',
  's3://bucket?endpoint=127.0.0.1:1',
  's3://bucket?endpoint=http://key:hunter2@127.0.0.1:1',
])('%s is refused, and no secret is repeated', (location) => {
  expect(() => openStorage(location)).toThrow(
    expect.objectContaining({ code: 'invalid_input', message: expect.not.stringContaining('hunter2') }),
  );
});
