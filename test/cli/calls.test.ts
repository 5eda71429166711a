import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { cliOf } from '../support/cli.js';
import { awaitFile, useRig } from '../support/rig.js';

const rig = useRig();
const dws = cliOf(rig);
let id, workdir, workspace;

beforeAll(async () => {
  workdir = rig.newDir();
  workspace = await rig.open({ backend: { type: 'local', workdir } });
  id = workspace.id;
});

const stateOf = async (callId) => (await workspace.listCalls()).find((call) => call.callId === callId)?.state;

describe('dws exec', () => {
  test('runs one argument as a shell line, prints only its output, and exits with its code', async () => {
    expect(await dws(['exec', id, 'printf "a b" | tr " " -; exit 7'])).toEqual({
      code: 7,
      stdout: 'a-b',
      stderr: '',
    });
  });

  test.each([[[]], [['--']]])('keeps the words of several arguments, flags too, after %j', async (dashes) => {
    const words = ['two words', '', "it's", '$HOME', '*', '; ls', '--json', '-h', '--'];
    const { code, stdout } = await dws(['exec', id, ...dashes, 'printf', '<%s>', ...words]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: words.map((word) => `<${word}>`).join('') });
  });

  test('takes its flags before or after the id, or after a shell line, and runs a call id once', async () => {
    const line = 'echo hit >> tally; echo done';
    expect((await dws(['exec', '--call-id', 'once', id, line])).stdout).toBe('done\n');
    expect((await dws(['exec', id, '--call-id', 'once', line])).stdout).toBe('done\n');
    expect(await dws.json(['exec', id, line, '--call-id', 'once'])).toMatchObject({
      callId: 'once',
      text: 'done\n',
      metadata: { exitCode: 0 },
    });
    expect(readFileSync(path.join(workdir, 'tally'), 'utf8')).toBe('hit\n');
  });

  test('exits with 124 at its timeout', async () => {
    const { code, stderr } = await dws(['exec', id, '--timeout', '200ms', 'sleep 600']);
    expect({ code, stderr }).toEqual({ code: 124, stderr: expect.stringContaining('timeout') });
  });

  test('cancels the call on Ctrl-C, and exits with 130', async () => {
    const exec = dws.start(['exec', id, '--call-id', 'ctrl-c', 'echo began; sleep 600']);
    await exec.printed('began');
    expect(await exec.kill('SIGINT')).toMatchObject({ code: 130, stdout: 'began\n' });
    expect(await stateOf('ctrl-c')).toBe('interrupted');
  });

  test('ends quietly, with its command, once nothing reads its output', async () => {
    const exec = dws.start(['exec', id, '--call-id', 'piped', 'yes tick']);
    await exec.printed('tick');
    exec.child.stdout.destroy();
    expect(await exec.ended).toMatchObject({ code: 0, stderr: '' });
    expect(await stateOf('piped')).toBe('interrupted');
  });

  test.each([
    ['an unknown workspace', () => ['nobody', 'true'], 'is not initialized'],
    ['an unknown flag', () => [id, '--tiemout', '5', 'true'], "unknown option '--tiemout'"],
    ['a wrong duration', () => [id, '--timeout', 'soon', 'true'], '30s'],
    ['a timeout over the limit', () => [id, '--timeout', '2d', 'true'], 'maxCommandTimeoutMs'],
    ['no command', () => [id, '--'], 'no command'],
  ])('exits with 125 for %s', async (_, args, message) => {
    expect(await dws(['exec', ...args()])).toEqual({
      code: 125,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});

describe('dws call', () => {
  test('takes its input as an argument or on standard input', async () => {
    const input = `\ufeff${JSON.stringify({ file_path: 'note.txt', content: 'grün\n' })}\r\n`;
    expect(await dws(['call', id, 'Write', '-'], { input })).toMatchObject({ code: 0 });
    expect((await dws(['call', id, 'Read', '{"file_path":"note.txt"}'])).stdout).toContain('grün');
  });

  test("prints a tool's failure on standard error, and exits with 1", async () => {
    expect(await dws(['call', id, 'Read', '{"file_path":"absent.txt"}'])).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('absent.txt'),
    });
  });

  test('refuses input that is not JSON as a usage error', async () => {
    expect(await dws(['call', id, 'Read', 'note.txt'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('must be JSON'),
    });
  });
});

describe('dws calls and dws cancel', () => {
  test('list a call whose client was killed, and attach to it', async () => {
    const exec = dws.start([
      'exec',
      id,
      '--call-id',
      'orphan',
      `echo one\n${awaitFile('go')}; echo two; exit 3`,
    ]);
    await exec.printed('one');
    await exec.kill();
    expect((await dws(['calls', id])).stdout).toMatch(/^orphan +running +\S+ +Bash +echo one/m);

    const detached = dws.start(['calls', id, 'orphan']);
    await detached.printed('one');
    await detached.kill('SIGINT');
    writeFileSync(path.join(workdir, 'go'), '');
    expect(await dws(['calls', id, 'orphan'])).toMatchObject({ code: 3, stdout: 'one\ntwo\n' });
    expect(await dws.json(['calls', id, '--limit', '1'])).toMatchObject([
      { callId: 'orphan', state: 'error' },
    ]);
  });

  test("cancel another process's call", async () => {
    const exec = dws.start(['exec', id, '--call-id', 'doomed', 'echo began; sleep 600']);
    await exec.printed('began');
    expect(await dws(['cancel', id, 'doomed'])).toMatchObject({
      code: 0,
      stderr: 'Call "doomed" is cancelled.\n',
    });
    expect((await exec.ended).code).toBe(130);
  });
});
