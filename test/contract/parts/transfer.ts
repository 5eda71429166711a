import { randomBytes } from 'node:crypto';
import { chmodSync, mkdirSync, readFileSync, readlinkSync, statSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { sh } from '../../support/rig.js';
import { writeTree } from '../../support/skills.js';

export function transfer({ rig, shared }) {
  test('bytes stay bytes, from none to more than a Temporal payload', async () => {
    const ws = await shared();
    await Promise.all(
      [0, 300, 64 * 1024, 64 * 1024 + 1, 3_000_000].map(async (size) => {
        const bytes = randomBytes(size);
        await ws.writeFile(`bytes/${size}`, bytes);
        expect((await ws.readFile(`bytes/${size}`)).equals(bytes)).toBe(true);
      }),
    );
    await expect(ws.readFile('bytes/none')).rejects.toMatchObject({ code: 'not_found' });
    await expect(ws.readFile('bytes')).rejects.toMatchObject({ code: 'invalid_input' });
  });

  test('a directory goes in and comes out with its modes, links and empty directories', async () => {
    const ws = await shared();
    const big = randomBytes(300_000);
    const source = writeTree(rig.newDir(), { 'bin/run.sh': 'echo ran', "it's 周.bin": big, secret: '' });
    chmodSync(path.join(source, 'secret'), 0o600);
    symlinkSync('bin/run.sh', path.join(source, 'link'));
    mkdirSync(path.join(source, 'empty'));

    expect(await ws.upload(source, 'tree')).toMatchObject({ files: 4, bytes: 300_008 });
    expect(await sh(ws, 'tree/link')).toBe('ran\n');

    const { path: copy } = await ws.download('tree', rig.newDir());
    expect(path.basename(copy)).toBe('tree');
    expect(readFileSync(path.join(copy, "it's 周.bin")).equals(big)).toBe(true);
    expect(readlinkSync(path.join(copy, 'link'))).toBe('bin/run.sh');
    expect(statSync(path.join(copy, 'bin/run.sh')).mode & 0o777).toBe(0o755);
    expect(statSync(path.join(copy, 'secret')).mode & 0o777).toBe(0o600);
    expect(statSync(path.join(copy, 'empty')).isDirectory()).toBe(true);
  });

  test('an upload that is repeated with its call id gives the first result, and copies nothing', async () => {
    const ws = await shared();
    const source = writeTree(rig.newDir(), { big: randomBytes(200_000) });
    const send = () => ws.upload(source, 'repeated', { callId: 'one-upload' });
    const first = await send();
    await sh(ws, 'rm repeated/big');
    expect(await send()).toEqual(first);
    expect(await sh(ws, 'find repeated')).toBe('repeated\n');

    writeTree(source, { big: 'other' });
    await expect(send()).rejects.toMatchObject({ code: 'call_conflict' });
  });
}
