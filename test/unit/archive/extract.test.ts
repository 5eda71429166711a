import * as fs from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { extractArchive, packDirectory } from '../../../archive/index.js';
import { describeTree, newDirectory, roomy, saved, tarOf, zipOf } from './helpers.js';

const symlink = (path: string, linkpath: string) => ({ type: 'SymbolicLink', path, linkpath }) as const;
const hardlink = (path: string, linkpath: string) => ({ type: 'Link', path, linkpath }) as const;
const directory = (path: string, mode = 0o755) => ({ type: 'Directory', path, mode }) as const;

let target: string;
beforeEach(() => {
  target = newDirectory();
});
const extract = (archive: Buffer, limits = {}) =>
  extractArchive(saved(archive), target, { ...roomy, ...limits });
const read = (path: string) => fs.readFileSync(join(target, path), 'utf8');
const modeOf = (path: string) => fs.statSync(join(target, path)).mode & 0o7777;

describe('nothing outside the target changes', () => {
  test.each<[string, string, (outside: string) => Buffer]>([
    ['a ".." path', 'a/../../out/x', () => tarOf({ path: 'a/../../out/x' })],
    ['an absolute path', '/out/x', (outside) => tarOf({ path: `${outside}/x` })],
    ['a file under its own link', 'l/x', () => tarOf(symlink('l', '../out'), { path: 'l/x' })],
    ['a file over its own link', 'l', () => tarOf(symlink('l', '../out/secret'), { path: 'l' })],
    ['a directory over its own link', 'l/', () => tarOf(symlink('l', '../out'), directory('l/', 0o777))],
    ['a link over a directory', 'd', () => tarOf(directory('d/'), symlink('d', '../out'), { path: 'd/x' })],
    [
      'a link over a file, then a file',
      'f/x',
      () => tarOf({ path: 'f' }, symlink('f', '../out'), { path: 'f/x' }),
    ],
    ['a file under a link that was there', 'old/x', () => tarOf({ path: 'old/x' })],
    ['a link under a link that was there', 'old/x', () => tarOf(symlink('old/x', 'y'))],
    ['a hard link with ".."', 'h', () => tarOf(hardlink('h', '../out/secret'))],
    ['an absolute hard link', 'h', (outside) => tarOf(hardlink('h', `${outside}/secret`))],
    ['a hard link through a link', 'h', () => tarOf(hardlink('h', 'old/secret'))],
    [
      'a file under a hard link to a link',
      'h/x',
      () => tarOf(symlink('l', '../out'), hardlink('h', 'l'), { path: 'h/x' }),
    ],
    ['a device', 'dev', () => tarOf({ type: 'CharacterDevice', path: 'dev' })],
    ['a zip with "..\\"', '../out/x', () => zipOf({ name: '..\\out\\x' })],
    ['a zip with a drive', 'C:/x', () => zipOf({ name: 'C:\\x' })],
    [
      'a zip with a file under its link',
      'l/x',
      () => zipOf({ name: 'l', content: '../out', mode: 0o120777 }, { name: 'l/x' }),
    ],
  ])('%s is refused by name', async (_, member, archive) => {
    const parent = newDirectory({ 'out/secret': 'safe', 'in/kept': '' });
    const outside = join(parent, 'out');
    target = join(parent, 'in');
    fs.symlinkSync(outside, join(target, 'old'));
    const state = () => [describeTree(outside), fs.statSync(outside).mode, fs.readdirSync(parent)];
    const before = state();
    await expect(extract(archive(outside))).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining(`${member}":`),
    });
    expect(state()).toEqual(before);
  });

  test('a file that is hard-linked to the outside is replaced, not written to', async () => {
    const secret = join(newDirectory({ secret: 'safe' }), 'secret');
    fs.linkSync(secret, join(target, 'a'));
    await extract(tarOf({ path: 'a', content: 'new' }));
    expect([read('a'), fs.readFileSync(secret, 'utf8')]).toEqual(['new', 'safe']);
  });
});

test('it merges, the last of two members wins, and doing it again changes nothing', async () => {
  target = newDirectory({ 'd/kept': 'kept', 'd/a': 'old' });
  const archive = tarOf(
    { path: 'd/a', content: 'first' },
    { path: './d//a', content: 'last' },
    hardlink('h', 'd/a'),
    hardlink('h', 'd/a'),
    symlink('l', '/nowhere'),
  );
  await extract(archive);
  await extract(archive);
  expect(Object.keys(describeTree(target))).toEqual(['/d', '/d/a', '/d/kept', '/h', '/l']);
  expect(['d/kept', 'd/a', 'h'].map(read)).toEqual(['kept', 'last', 'last']);
});

test('modes are kept without setuid and setgid, and the target keeps its own', async () => {
  const archive = tarOf(directory('./', 0o777), directory('ro/', 0o2555), { path: 'ro/a', mode: 0o6777 });
  await extract(archive);
  await extract(archive);
  expect(['.', 'ro', 'ro/a'].map(modeOf)).toEqual([0o700, 0o555, 0o777]);
});

test('a missing target is made, also behind a link', async () => {
  fs.symlinkSync(newDirectory(), join(target, 'link'));
  target = join(target, 'link/new/deep');
  expect(await extract(gzipSync(tarOf({ path: 'a', content: 'tea' })))).toEqual({ files: 1, bytes: 3 });
  expect(read('a')).toBe('tea');
});

test('more files than one batch all arrive', async () => {
  const source = newDirectory(
    Object.fromEntries(Array.from({ length: 150 }, (_, n) => [`${n % 7}/${n}`, `${n}`])),
  );
  await extractArchive(packDirectory(source), target, roomy);
  expect(describeTree(target)).toEqual(describeTree(source));
});

describe('zip', () => {
  test('as Windows makes it', async () => {
    const cp437 = Buffer.from('s\\gr\x81n.txt', 'latin1');
    await extract(zipOf({ name: 's\\empty\\' }, { name: cp437, content: 'tea' }));
    expect(read('s/grün.txt')).toBe('tea');
    expect(['s', 's/empty', 's/grün.txt'].map(modeOf)).toEqual([0o755, 0o755, 0o644]);
  });

  test('as macOS makes it', async () => {
    const script = 'echo tea\n'.repeat(100_000);
    await extract(
      zipOf(
        { name: '茶.sh', content: script, mode: 0o100755 },
        { name: 'link', content: '茶.sh', mode: 0o120755 },
        { name: '__MACOSX/', mode: 0o40755 },
        { name: '__MACOSX/._茶.sh', content: 'fork' },
      ),
    );
    expect(fs.readdirSync(target)).toEqual(['link', '茶.sh']);
    expect([read('link') === script, modeOf('茶.sh')]).toEqual([true, 0o755]);
  });

  test('an empty one is fine', async () => {
    expect(await extract(zipOf())).toEqual({ files: 0, bytes: 0 });
  });

  test('an encrypted one, and one in a stream, say what to do', async () => {
    await expect(extract(zipOf({ name: 'a', flags: 1 }))).rejects.toThrow('without a password');
    await expect(extractArchive(Readable.from([zipOf()]), target, roomy)).rejects.toThrow(
      'Save it to a file',
    );
  });
});

describe('limits', () => {
  const two = [
    { path: 'a', content: 'tea' },
    { path: 'b', content: 'tea' },
  ];

  test.each([
    ['tar', tarOf(...two)],
    ['zip', zipOf(...two.map(({ path, content }) => ({ name: path, content })))],
  ])('are exact for a %s', async (_, archive) => {
    await expect(extract(archive, { maxBytes: 5 })).rejects.toMatchObject({ code: 'too_large' });
    await expect(extract(archive, { maxEntries: 1 })).rejects.toMatchObject({ code: 'too_large' });
    expect(await extract(archive, { maxBytes: 6, maxEntries: 2 })).toEqual({ files: 2, bytes: 6 });
  });

  test('refuse a file by its header, before its content arrives', async () => {
    const stream = new PassThrough();
    stream.write(tarOf({ path: 'a', size: 2 ** 34 }));
    await expect(extractArchive(stream, target, roomy)).rejects.toMatchObject({ code: 'too_large' });
    expect(stream.destroyed).toBe(true);
  });

  test('count directories that are only implied', async () => {
    await expect(extract(tarOf({ path: 'a/b/c/d' }), { maxEntries: 3 })).rejects.toMatchObject({
      code: 'too_large',
    });
  });
});

describe('a damaged archive is an error, and leaves no part of a file', () => {
  const content = 'tea'.repeat(1000);
  const tar = tarOf({ path: 'a', content });
  const gzip = gzipSync(tar);
  const flipped = (data: Buffer, at: number) =>
    Buffer.from(data.map((byte, index) => (index === at ? ~byte : byte)));

  test.each([
    ['no bytes', Buffer.alloc(0)],
    ['text', Buffer.from(content)],
    ['a tar cut within a file', tar.subarray(0, 2000)],
    ['a tar cut between members', tar.subarray(0, -1024)],
    ['a changed header', flipped(tar, 1)],
    ['a blanked header', Buffer.concat([Buffer.alloc(512), tar])],
    ['a bad pax record', tarOf({ type: 'ExtendedHeader', path: 'x', content: '0 path=a\n' }, { path: 'a' })],
    ['an endless pax header', tarOf({ type: 'ExtendedHeader', path: 'x', size: 2 ** 30 })],
    ['a gzip that goes on after the tar', gzipSync(Buffer.concat([tar, Buffer.alloc(17 << 20)]))],
    ['a cut gzip', gzip.subarray(0, -4)],
    ['a gzip with a wrong checksum', flipped(gzip, gzip.length - 6)],
    ['a cut zip', zipOf({ name: 'a', content }).subarray(0, -30)],
    ['a zip with a wrong checksum', zipOf({ name: 'a', content, crc: 1 })],
    ['a zip bomb that understates its size', zipOf({ name: 'a', content: Buffer.alloc(20 << 20), size: 10 })],
  ])('%s', async (_, archive) => {
    target = newDirectory({ a: 'old' });
    await expect(extract(archive)).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('damaged'),
    });
    expect([fs.readdirSync(target), read('a')]).toEqual([['a'], 'old']);
  });

  test.each([
    ['tar', tar],
    ['tar.gz', gzip],
  ])("a stream's own error after the last byte of a %s passes through", async (_, archive) => {
    const error = new Error('wrong hash');
    async function* failing() {
      yield archive;
      throw error;
    }
    await expect(extractArchive(Readable.from(failing()), target, roomy)).rejects.toBe(error);
  });
});

test('a missing archive, a directory as one, and a file as the target each get a code', async () => {
  await expect(extractArchive(join(target, 'no'), target, roomy)).rejects.toMatchObject({
    code: 'not_found',
  });
  await expect(extractArchive(target, target, roomy)).rejects.toMatchObject({ code: 'invalid_input' });
  target = saved(Buffer.alloc(0));
  await expect(extract(tarOf())).rejects.toMatchObject({ code: 'invalid_input' });
});
