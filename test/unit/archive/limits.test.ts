import { mkdirSync } from 'node:fs';
import { inspectSource } from '../../../archive/index.js';
import { packWorkdir, unpackWorkdir } from '../../../keeper/snapshots/workdir.js';
import { limits } from '../../../protocol/limits.js';
import { failure, useSandbox } from '../tools/fixture.js';

const box = useSandbox();
const tooMany = failure('too_large', '4 entries, over the limit of 3');

beforeEach(() => {
  jest.replaceProperty(limits, 'transferEntries', 3);
  box.put('a/b/f', 'kept');
});
afterEach(() => jest.restoreAllMocks());

test('a snapshot is taken only if it can be restored', async () => {
  const tar = box.path('../snapshot.tar');
  const context = { ...box.context, outbox: tar, inbox: tar };
  await packWorkdir(context);
  mkdirSync(box.path('one-more'));
  await expect(packWorkdir(context)).rejects.toMatchObject(tooMany);

  box.put('a/b/f', 'changed');
  await unpackWorkdir(true, context);
  expect(box.get('a/b/f')).toBe('kept');
});

test('directories count towards the limit before a transfer starts', async () => {
  mkdirSync(box.path('one-more'));
  await expect(inspectSource(box.context.workdir)).rejects.toMatchObject(tooMany);
});
