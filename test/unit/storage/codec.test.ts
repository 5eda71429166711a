import { randomBytes, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { openStorage } from '../../../storage/index.js';
import { codecOf } from '../../support/codec.cjs';

const scratch = fs.mkdtempSync(join(tmpdir(), 'dws-codec-'));
afterAll(() => fs.rmSync(scratch, { recursive: true }));

const CHUNK = 256 * 1024;
const codec = codecOf('one');
const tea = Buffer.from('green tea');
let root;
beforeEach(() => (root = join(scratch, randomUUID())));

const storeWith = (...codecs) => openStorage(root, undefined, codecs);
const fileOf = (ref) => join(root, ref.folder, `${ref.sha256}.encoded.blob`);
const failure = (text) => ({ code: 'storage_failed', message: expect.stringContaining(text) });

test.each([0, 1, CHUNK, 2 * CHUNK + 1])(
  '%d bytes come back, under the reference that they have without a codec',
  async (size) => {
    const data = randomBytes(size);
    const storage = storeWith(codec, codecOf('two', 'binary/twice'));
    const ref = await storage.put('a', Readable.from([data.subarray(0, 7), data.subarray(7)]));
    expect((await storage.read(ref)).equals(data)).toBe(true);
    expect(await storeWith().put('a', data)).toEqual(ref);
  },
);

test('no plain byte is stored, and the codec gets bounded chunks while the source is still being read', async () => {
  const events = [];
  const watching = {
    ...codec,
    encode: (payloads) => (events.push(payloads[0].data.length), codec.encode(payloads)),
  };
  async function* source() {
    for (let piece = 0; piece < 40; piece++) yield Buffer.alloc(CHUNK + 1, tea);
    events.push('end');
  }
  const ref = await storeWith(watching).put('a', Readable.from(source()));
  expect(fs.readFileSync(fileOf(ref)).includes(tea)).toBe(false);
  expect(events.filter((event) => event !== 'end')).toEqual([...Array(40).fill(CHUNK), 40]);
  expect(events.indexOf('end')).toBeGreaterThan(0);
});

test('a blob from before the codec opens, even one that looks encoded', async () => {
  const lookalike = fs.readFileSync(fileOf(await storeWith(codec).put('a', tea)));
  const ref = await storeWith().put('b', lookalike);
  expect(await storeWith(codec).read(ref)).toEqual(lookalike);
});

test.each([
  ['no codec', [], 'this side has none'],
  ['another key', [codecOf('two')], 'cannot be decoded'],
  ['another codec', [codecOf('one', 'binary/other')], 'no codec knows the encoding "binary/encrypted"'],
])('a reader with %s is told so', async (_, codecs, message) => {
  const ref = await storeWith(codec).put('a', tea);
  await expect(storeWith(...codecs).read(ref)).rejects.toMatchObject(failure(message));
});

test.each([
  ['is cut short', (bytes) => bytes.subarray(0, -1), 'is damaged'],
  ['has lost its frames', (bytes) => bytes.subarray(0, 5), 'is damaged'],
  ['has a frame twice', (bytes) => Buffer.concat([bytes, bytes.subarray(5)]), 'is damaged'],
  ['claims a huge frame', (bytes) => bytes.fill(0xff, 9, 13), 'is damaged'],
  ['is of a later version', (bytes) => bytes.fill(2, 4, 5), 'Upgrade'],
])('a blob that %s is refused', async (_, change, message) => {
  const ref = await storeWith(codec).put('a', tea);
  fs.writeFileSync(fileOf(ref), change(fs.readFileSync(fileOf(ref))));
  await expect(storeWith(codec).read(ref)).rejects.toMatchObject(failure(message));
});

test('a codec that fails is an outage, and stores nothing', async () => {
  const failing = { ...codec, encode: () => Promise.reject(new Error('the key service is away')) };
  await expect(storeWith(failing).put('a', tea)).rejects.toMatchObject({
    code: 'storage_unavailable',
    message: expect.stringContaining('the key service is away'),
  });
  expect(fs.readdirSync(join(root, 'a'))).toEqual([]);
});

test('a sweep removes encoded blobs', async () => {
  const ref = await storeWith(codec).put('a', tea);
  await storeWith().sweep('a', -60_000);
  await expect(storeWith(codec).read(ref)).rejects.toMatchObject({ code: 'not_found' });
});
