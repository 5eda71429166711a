import * as fs from 'node:fs';
import { edit } from '../../../keeper/tools/edit.js';
import { read } from '../../../keeper/tools/read.js';
import { write } from '../../../keeper/tools/write.js';
import { failure, useSandbox } from './fixture.js';

const box = useSandbox();
const save = (file_path: string, content: string) => write({ file_path, content }, box.context);

test('creates a file with its parents, exactly as given', async () => {
  const output = await save('a/b.txt', 'one\r\ntwo\n');
  expect(box.get('a/b.txt')).toBe('one\r\ntwo\n');
  expect(box.lines(output)).toEqual(['Created a/b.txt (2 lines).']);
  expect(output.metadata.diff).toBe('--- /dev/null\n+++ b/a/b.txt\n@@ -0,0 +1,2 @@\n+one\r\n+two\n');
});

test('keeps the mode of a script', async () => {
  fs.chmodSync(box.put('run.sh', 'old'), 0o755);
  await read({ file_path: 'run.sh' }, box.context);
  await save('run.sh', 'new');
  expect([box.get('run.sh'), fs.statSync(box.path('run.sh')).mode & 0o777]).toEqual(['new', 0o755]);
});

test('refuses a file that is unread or has changed', async () => {
  box.put('f', 'one');
  await expect(save('f', 'x')).rejects.toMatchObject(failure('not_allowed', 'not been read'));
  await read({ file_path: 'f' }, box.context);
  box.put('f', 'two');
  await expect(save('f', 'x')).rejects.toMatchObject(failure('not_allowed', 'has changed'));
  expect(box.get('f')).toBe('two');
});

test('what was written can be written and edited without a read', async () => {
  await save('f', '');
  await save('f', 'a');
  await edit({ file_path: 'f', old_string: 'a', new_string: 'b' }, box.context);
  expect(box.get('f')).toBe('b');
});

test('many large writes at once into one new directory all succeed', async () => {
  const sizes = [...Array(8).fill(900 * 1024), 6 * 1024 * 1024];
  await Promise.all(sizes.map((size, n) => save(`new/dir/${n}`, 'x'.repeat(size))));
  expect(sizes.map((_, n) => box.get(`new/dir/${n}`).length)).toEqual(sizes);
});

test.each([
  ['new/', 'invalid_input'],
  ['.', 'invalid_input'],
  ['../escaped', 'not_allowed'],
  ['dangling', 'not_allowed'],
])('refuses %s', async (path, code) => {
  fs.symlinkSync('../escaped', box.path('dangling'));
  await expect(save(path, 'x')).rejects.toMatchObject({ code });
  expect(fs.readdirSync(box.root).sort()).toEqual(['state', 'work']);
});
