import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Keeper } from '../../../keeper/keeper.js';
import { writeAtomically } from '../../../keeper/files/atomic-write.js';
import { until } from '../../support/until.js';
import { useSandbox } from '../tools/fixture.js';

const box = useSandbox();
const listed = () => fs.readFileSync(join(box.context.stateDir, 'temporaries'), 'utf8');
const files = () => fs.readdirSync(box.context.workdir, { recursive: true }).sort();

/** Writes a file and extracts another, and gets halfway through each. */
const WRITER = `
const [dist, stateDir] = process.argv.slice(1);
const half = () => process.stdin.pipe(new stream.PassThrough());
require(dist + '/archive/temporaries.js').watchTemporaries(stateDir);
require(dist + '/keeper/files/atomic-write.js').writeAtomically('f', half());
const member = { type: 'file', name: 'deep/g', size: 9, content: half() };
require(dist + '/archive/index.js').writeMembers([member], '.', { maxBytes: 9 });`;

test('a new keeper removes what a killed one was writing, and nothing else', async () => {
  const { workdir, stateDir } = box.context;
  box.put('f', 'old');
  const args = ['-e', WRITER, join(__dirname, '../../../dist'), stateDir];
  const writer = spawn(process.execPath, args, { cwd: workdir });
  const exited = once(writer, 'exit');
  await until(() => files().filter((name) => name.endsWith('.tmp')).length === 2).finally(() =>
    writer.kill('SIGKILL'),
  );
  await exited;
  fs.appendFileSync(join(stateDir, 'temporaries'), `${box.path('f')}\0`);

  new Keeper(box.context);
  expect([files(), box.get('f'), listed()]).toEqual([['deep', 'f'], 'old', '']);
});

test('the list of temporary files does not grow with writes that end or fail', async () => {
  new Keeper(box.context);
  await writeAtomically(box.path('f'), 'new');
  await expect(writeAtomically(box.path('f'), 'x', { signal: AbortSignal.abort() })).rejects.toThrow();
  expect(listed()).toBe('');
});
