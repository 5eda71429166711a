import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { openStorage } from '../../../storage/index.js';
import { storageSuite } from './suite.js';

const scratch = fs.mkdtempSync(join(tmpdir(), 'dws-storage-'));
afterAll(() => fs.rmSync(scratch, { recursive: true }));
const newRoot = () => join(scratch, randomUUID());
const tea = Buffer.from('tea');

storageSuite(() => {
  const location = newRoot();
  return {
    location,
    async keys() {
      const entries = await fs.promises
        .readdir(location, { recursive: true, withFileTypes: true })
        .catch(() => []);
      const files = entries.filter((entry) => entry.isFile());
      return files.map((file) => relative(location, join(file.parentPath, file.name))).sort();
    },
    overwrite: (key, data) => fs.promises.writeFile(join(location, key), data),
  };
});

test.each([
  ['a new store is private', undefined, 0o700, 0o600],
  ['a directory that the group may read stays so', 0o755, 0o750, 0o640],
  ['a directory that the group may write stays so', 0o770, 0o770, 0o660],
])('%s', async (_, rootMode, directoryMode, fileMode) => {
  const root = newRoot();
  if (rootMode) {
    fs.mkdirSync(root);
    fs.chmodSync(root, rootMode);
  }
  const { sha256 } = await openStorage(root).put('a/b', tea);
  const modes = ['.', 'a', 'a/b', `a/b/${sha256}.blob`, 'store.json'].map(
    (path) => fs.statSync(join(root, path)).mode & 0o777,
  );
  expect(modes).toEqual([rootMode ?? 0o700, directoryMode, directoryMode, fileMode, fileMode]);
});

test('sweep takes abandoned writes and emptied folders, and spares a blob that was put again', async () => {
  const root = newRoot();
  const storage = openStorage(root);
  const refs = [await storage.put('a/old', tea), await storage.put('a/again', tea)];
  fs.writeFileSync(join(root, 'a/old/x.partial'), 't');
  for (const key of ['a/old/x.partial', ...refs.map((ref) => `${ref.folder}/${ref.sha256}.blob`)]) {
    fs.utimesSync(join(root, key), 1000, 1000);
  }
  await storage.put('a/again', tea);
  await storage.sweep('a', 3_600_000);
  expect(fs.readdirSync(join(root, 'a'))).toEqual(['again']);
  expect(await storage.read(refs[1])).toEqual(tea);
});

test('puts succeed while sweeps remove empty folders', async () => {
  const storage = openStorage(newRoot());
  for (let round = 0; round < 30; round++) {
    const [ref] = await Promise.all([
      storage.put(`a${round}/b/c`, tea),
      storage.sweep(`a${round}`, 3_600_000),
    ]);
    expect(await storage.read(ref)).toEqual(tea);
  }
});

test('a location that is a file is a fault of set-up, not an outage', async () => {
  const root = newRoot();
  fs.writeFileSync(root, '');
  await expect(openStorage(root).check()).rejects.toMatchObject({
    code: 'storage_failed',
    message: expect.stringContaining('DWS_STORAGE'),
  });
});
