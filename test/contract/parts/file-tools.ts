import { sh } from '../../support/rig.js';

export function fileTools({ shared }) {
  const edit = (ws, file_path, old_string, new_string) =>
    ws.callTool('Edit', { file_path, old_string, new_string });
  const read = (ws, file_path) => ws.callTool('Read', { file_path });

  test('an edit changes only the bytes that it was asked to, and keeps the mode', async () => {
    const ws = await shared();
    await sh(ws, String.raw`printf 'gr\xfcn\r\nred\r\ngreen\r\nblue\n' > colours; chmod 755 colours`);
    await read(ws, 'colours');
    expect((await edit(ws, 'colours', 'red\ngreen', 'red\npink\ngreen')).state).toBe('success');
    const bytes = Buffer.from(await sh(ws, 'base64 < colours'), 'base64');
    expect(bytes.toString('latin1')).toBe('gr\xfcn\r\nred\r\npink\r\ngreen\r\nblue\n');
    expect(await sh(ws, 'ls -l colours')).toMatch(/^-rwxr-xr-x/);
  });

  test('a file that changed since it was read cannot be edited', async () => {
    const ws = await shared();
    await sh(ws, 'echo one > stale');
    await read(ws, 'stale');
    await sh(ws, 'echo one two > stale');
    expect((await edit(ws, 'stale', 'one', '1')).state).toBe('error');
    expect(await sh(ws, 'cat stale')).toBe('one two\n');
  });

  test('eight edits of one file at once, under two names, are all applied', async () => {
    const ws = await shared();
    const letters = [...'abcdefgh'];
    await ws.callTool('Write', { file_path: 'f', content: letters.join('') });
    await Promise.all(
      letters.map((letter, n) => edit(ws, n % 2 ? 'f' : './f', letter, letter.toUpperCase())),
    );
    expect(await sh(ws, 'cat f')).toBe('ABCDEFGH');
  });

  test('Grep pages give each file once, in order', async () => {
    const ws = await shared();
    await sh(ws, 'mkdir many; for n in $(seq 100 219); do echo -- --version > many/$n; done');
    const pages = await Promise.all(
      Array.from({ length: 18 }, (_, page) =>
        ws.callTool('Grep', { pattern: '--version', path: 'many', head_limit: 7, offset: page * 7 }),
      ),
    );
    const found = pages.flatMap(({ text }) => text.match(/(?<=many\/)\d+/g));
    expect(found).toEqual(Array.from({ length: 120 }, (_, n) => String(100 + n)));
  });

  test('Glob finds files in hidden directories of the workdir', async () => {
    const ws = await shared();
    await ws.callTool('Write', { file_path: '.cfg/ci/job.yml', content: '' });
    for (const pattern of ['.cfg/**/*.yml', './.cfg/ci/*.{yml,md}']) {
      expect((await ws.callTool('Glob', { pattern })).text).toMatch(/\.cfg\/ci\/job\.yml$/);
    }
  });
}
