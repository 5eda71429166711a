import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { Readable } from 'node:stream';
import { writeAtomically } from '../../../keeper/files/atomic-write.js';
import { withSearchDeadline } from '../../../keeper/files/deadline.js';
import { withLock } from '../../../keeper/files/locks.js';
import { resolvePath } from '../../../keeper/files/paths.js';
import { limits } from '../../../protocol/limits.js';
import { failure, useSandbox } from './fixture.js';

const box = useSandbox();

describe('writeAtomically', () => {
  test('makes parents and takes a stream', async () => {
    await writeAtomically(box.path('a/b/f'), Readable.from(['one', Buffer.from('two')]), { mode: 0o750 });
    expect(box.get('a/b/f')).toBe('onetwo');
    expect(fs.statSync(box.path('a/b/f')).mode & 0o777).toBe(0o750);
    expect(fs.readdirSync(box.path('a/b'))).toEqual(['f']);
  });

  test('leaves the old content and no other file when a stream breaks', async () => {
    async function* broken() {
      yield 'half';
      throw new Error('cut off');
    }
    await expect(writeAtomically(box.put('f', 'old'), Readable.from(broken()))).rejects.toThrow('cut off');
    expect(box.get('f')).toBe('old');
    expect(fs.readdirSync(box.path('.'))).toEqual(['f']);
  });

  test('reports a stream that fails before it is read', async () => {
    const source = fs.createReadStream(box.path('missing'));
    await expect(writeAtomically(box.path('f'), source)).rejects.toMatchObject({ code: 'ENOENT' });
    expect(fs.readdirSync(box.path('.'))).toEqual([]);
  });

  test('keeps the owner', async () => {
    const path = box.put('f');
    if (process.getuid() === 0) fs.chownSync(path, 1234, 5678);
    const { uid, gid } = fs.statSync(path);
    await writeAtomically(path, 'new');
    expect(fs.statSync(path)).toMatchObject({ uid, gid, size: 3 });
  });

  test('writes through a link, even a dangling one', async () => {
    fs.symlinkSync('made/target', box.path('link'));
    await writeAtomically(box.path('link'), 'new');
    expect(fs.readlinkSync(box.path('link'))).toBe('made/target');
    expect(box.get('made/target')).toBe('new');
  });

  test('leaves other hard links alone', async () => {
    fs.linkSync(box.put('cache', 'old'), box.path('f'));
    await writeAtomically(box.path('f'), 'new');
    expect([box.get('f'), box.get('cache')]).toEqual(['new', 'old']);
  });

  test('takes the longest name that the file system does', async () => {
    await writeAtomically(box.path('n'.repeat(255)), 'x');
    expect(box.get('n'.repeat(255))).toBe('x');
  });

  test.each([
    ['locked', 'not_allowed', 'read-only'],
    ['pipe', 'invalid_input', 'not a regular file'],
    ['.', 'invalid_input', 'is a directory'],
    ['locked/f', 'invalid_input', 'parents is a file'],
    ['locked/a/f', 'invalid_input', 'parents is a file'],
  ])('refuses %s', async (name, code, message) => {
    fs.chmodSync(box.put('locked'), 0o444);
    execFileSync('mkfifo', [box.path('pipe')]);
    await expect(writeAtomically(box.path(name), 'x')).rejects.toMatchObject(failure(code, message));
  });
});

describe('resolvePath', () => {
  beforeEach(() => {
    box.put('../work-other/deep/f');
    fs.symlinkSync('../work-other/deep', box.path('out'));
    fs.symlinkSync('../nowhere', box.path('dangling'));
    fs.symlinkSync('out/../new', box.path('climbs'));
  });

  test.each([
    '..',
    '../work-other/deep/f',
    'out/f',
    'out/new/f',
    'dangling',
    'dangling/f',
    'climbs',
    '../state/seen',
  ])('refuses %s only when confined', async (path) => {
    await expect(resolvePath(path, 'read', box.context)).rejects.toMatchObject(
      failure('not_allowed', 'outside'),
    );
    const { realPath } = await resolvePath(path, 'read', { ...box.context, confined: false });
    expect(realPath.startsWith(`${box.context.workdir}/`)).toBe(false);
  });

  test('allows the output of calls to be read, not written', async () => {
    const path = box.put('../state/calls/1/output');
    expect(await resolvePath(path, 'read', box.context)).toEqual({ path, realPath: path });
    await expect(resolvePath(path, 'write', box.context)).rejects.toMatchObject({ code: 'not_allowed' });
  });

  test('accepts a workdir reached through a link, and names that start with dots', async () => {
    const workdir = box.path('../alias');
    fs.symlinkSync('work', workdir);
    expect(await resolvePath('..a/b', 'write', { ...box.context, workdir })).toEqual({
      path: `${workdir}/..a/b`,
      realPath: box.path('..a/b'),
    });
  });

  test.each(['loop', 'missing/../loop'])('reports a link that leads to itself by %s', async (target) => {
    fs.symlinkSync(target, box.path('loop'));
    await expect(resolvePath('loop', 'read', box.context)).rejects.toMatchObject(
      failure('invalid_input', 'loop of'),
    );
  });

  test('does not take ~ for the name of a directory', async () => {
    await expect(resolvePath('~/f', 'write', box.context)).rejects.toMatchObject(
      failure('invalid_input', '~'),
    );
  });
});

test('a lock holds up only its own path, and survives a failed task', async () => {
  const order = [];
  let fail;
  const first = withLock('/a', () => new Promise((_, reject) => (fail = reject)));
  const second = withLock('/a', async () => order.push('a'));
  await withLock('/b', async () => order.push('b'));
  fail(new Error('failed'));
  await expect(first).rejects.toThrow('failed');
  await second;
  expect(order).toEqual(['b', 'a']);
});

describe('withSearchDeadline', () => {
  const untilAborted = (signal: AbortSignal) =>
    new Promise((_, reject) => signal.addEventListener('abort', reject));
  afterEach(() => jest.useRealTimers());

  test('gives the advice when time is up', async () => {
    jest.useFakeTimers();
    const result = withSearchDeadline(box.context.signal, 'Ask for less.', untilAborted);
    jest.advanceTimersByTime(limits.searchMs);
    await expect(result).rejects.toMatchObject(failure('too_large', 'Ask for less.'));
  });

  test('passes on a cancellation', async () => {
    const controller = new AbortController();
    const result = withSearchDeadline(controller.signal, '', untilAborted);
    controller.abort(new Error('cancelled'));
    await expect(result).rejects.toThrow('cancelled');
  });
});
