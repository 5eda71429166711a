import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { extractArchive, measureDirectory, packDirectory } from '../../../archive/index.js';
import { describeTree, newDirectory, roomy, saved } from './helpers.js';

const name = fc
  .oneof(
    fc.string({ unit: fc.constantFrom(...'ab .-=\\:\n@ß茶🍐'), minLength: 1, maxLength: 60, size: 'max' }),
    fc.integer({ min: 95, max: 160 }).map((length) => 'n'.repeat(length)),
    fc.constantFrom('a', 'C:', '..a', '__MACOSX'),
  )
  .filter((text) => text !== '.' && text !== '..');

/** Each step adds one thing to a directory that an earlier step made. */
const step = fc.record({
  kind: fc.constantFrom('file', 'file', 'directory', 'symlink', 'hardlink'),
  name,
  pick: fc.nat(),
  mode: fc.nat(0o777),
  mtime: fc.nat(4_000_000_000),
  size: fc.constantFrom(0, 1, 511, 512, 513, 70_000),
  target: fc.oneof(name, fc.constantFrom('/no/such/python3', '../../up', './a//b/')),
});

test('a random tree comes back the same, however the stream is cut', async () => {
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 25, size: 'max' }),
    fc.integer({ min: 100, max: 9000 }),
    async (steps, cut) => {
      const source = newDirectory();
      const directories = [source];
      const files: string[] = [];
      const finishing: (() => void)[] = [];
      for (const { kind, name, pick, mode, mtime, size, target } of steps) {
        const path = join(directories[pick % directories.length], name);
        // macOS allows no longer path.
        if (Buffer.byteLength(path) > 900 || fs.lstatSync(path, { throwIfNoEntry: false })) continue;
        if (kind === 'symlink') fs.symlinkSync(target, path);
        else if (kind === 'hardlink' && files.length > 0) fs.linkSync(files[pick % files.length], path);
        else if (kind === 'directory') {
          fs.mkdirSync(path);
          directories.push(path);
          finishing.push(() => fs.chmodSync(path, mode | 0o500));
        } else {
          fs.writeFileSync(path, Buffer.alloc(size, name));
          fs.chmodSync(path, mode | 0o400);
          files.push(path);
        }
        finishing.push(() => fs.lutimesSync(path, mtime, mtime));
      }
      for (const finish of finishing) finish();

      const tar = await buffer(packDirectory(source));
      const chunks = Array.from({ length: Math.ceil(tar.length / cut) }, (_, n) =>
        tar.subarray(n * cut, (n + 1) * cut),
      );
      const copy = newDirectory();
      const { entries, ...totals } = await measureDirectory(source);
      const bounds = { ...roomy, maxEntries: entries };
      expect(await extractArchive(Readable.from(chunks), copy, bounds)).toEqual(totals);
      expect(describeTree(copy)).toEqual(describeTree(source));
      expect((await buffer(packDirectory(copy))).equals(tar)).toBe(true);
    },
  );
  await fc.assert(property, { seed: 20240611, numRuns: 40 });
});

describe("with the system's tar", () => {
  let source: string;
  beforeAll(() => {
    source = newDirectory({ [`${'d'.repeat(120)}/${'茶'.repeat(60)}`]: 'tea', a: 'one' });
    fs.linkSync(join(source, 'a'), join(source, 'b'));
    fs.symlinkSync(`/${'t'.repeat(150)}`, join(source, 'link'));
  });

  test('it reads ours', async () => {
    const copy = newDirectory();
    execFileSync('tar', ['-xpf', saved(await buffer(packDirectory(source))), '-C', copy]);
    expect(describeTree(copy)).toEqual(describeTree(source));
  });

  test.each(['-cf -', '-czf -', '--format=pax -cf -'])('we read its tar %s', async (flags) => {
    const copy = newDirectory();
    const env = { ...process.env, COPYFILE_DISABLE: '1' };
    await extractArchive(
      saved(execFileSync('tar', [...flags.split(' '), '-C', source, '.'], { env })),
      copy,
      roomy,
    );
    expect(describeTree(copy)).toEqual(describeTree(source));
  });
});

test('members are sorted, without FIFOs and what is excluded', async () => {
  const source = newDirectory({ z: '1', 'm/b': '22', 'm/skip/c': '333', A: '' });
  execFileSync('mkfifo', [join(source, 'pipe')]);
  const options = { exclude: (path: string) => path === 'm/skip' };
  const listing = execFileSync('tar', ['-tf', saved(await buffer(packDirectory(source, options)))]);
  expect(listing.toString()).toBe('A\nm/\nm/b\nz\n');
  expect(await measureDirectory(source, options)).toEqual({ files: 3, bytes: 3, entries: 4 });
});

test('followSymlinks packs what links point to, and refuses a loop', async () => {
  const source = newDirectory();
  const copy = newDirectory();
  fs.symlinkSync(newDirectory({ a: 'tea' }), join(source, 'link'));
  await extractArchive(packDirectory(source, { followSymlinks: true }), copy, roomy);
  expect(fs.lstatSync(join(copy, 'link')).isDirectory()).toBe(true);
  expect(fs.readFileSync(join(copy, 'link/a'), 'utf8')).toBe('tea');

  fs.symlinkSync('.', join(source, 'loop'));
  await expect(measureDirectory(source, { followSymlinks: true })).rejects.toMatchObject({
    code: 'invalid_input',
  });
});

test('a missing directory fails the stream', async () => {
  await expect(buffer(packDirectory(join(newDirectory(), 'no')))).rejects.toMatchObject({
    code: 'not_found',
  });
});

test('a file that shrinks fails the stream', async () => {
  const source = newDirectory({ a: Buffer.alloc(4 << 20) });
  const chunks = packDirectory(source)[Symbol.asyncIterator]();
  await chunks.next();
  fs.truncateSync(join(source, 'a'));
  await expect(buffer(chunks)).rejects.toThrow('shrank');
});
