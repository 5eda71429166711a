import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { describeWhen } from '../support/describe-when.js';
import { bash, sh, useRig } from '../support/rig.js';

const FILL = 'cat /dev/zero > filler';
const canMount = () => process.platform === 'linux' && process.getuid() === 0;

describeWhen(canMount, 'root on Linux')('a full disk', () => {
  const rig = useRig();
  const disk = () => path.join(rig.home, 'local');
  let ws;

  beforeEach(async () => {
    mkdirSync(disk(), { recursive: true });
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', disk()]);
    ws = await rig.open({ backend: { type: 'local' } });
  });
  afterEach(() => ws.destroy().finally(() => execFileSync('umount', ['--lazy', disk()])));

  test('gives the exit code of the command that filled it, and lets the agent make room, again and again', async () => {
    for (const callId of ['first', 'second', 'third']) {
      const fill = () => ws.callTool('Bash', { command: `echo ${callId} >> log; ${FILL}` }, { callId });
      const result = await fill();
      expect(result).toMatchObject({
        state: 'error',
        metadata: { exitCode: 1 },
        text: expect.stringMatching(/disk full/),
      });
      expect(await fill()).toEqual(result);
      expect(await sh(ws, 'ls; rm filler')).toBe('filler\nlog\n');
    }
    expect(await sh(ws, 'cat log')).toBe('first\nsecond\nthird\n');
  });

  test('does not save the command that filled it from its timeout', async () => {
    const result = await ws.callTool('Bash', { command: `echo $$ > pid; ${FILL}; sleep 600`, timeout: 1500 });
    expect(result).toMatchObject({ state: 'interrupted', metadata: { reason: 'timeout' } });
    expect((await bash(ws, 'ps -o state= -p $(cat pid)')).text).not.toMatch(/^[RS]/);
  });

  test('refuses a write that does not fit, and leaves the file as it was', async () => {
    await ws.callTool('Write', { file_path: 'note', content: 'kept' });
    await bash(ws, FILL);
    expect(await ws.callTool('Write', { file_path: 'note', content: 'x'.repeat(400_000) })).toMatchObject({
      state: 'error',
      text: expect.stringMatching(/disk is full/i),
    });
    expect(await sh(ws, 'cat note; echo; ls -A')).toBe('kept\nfiller\nnote\n');
  });

  test('still takes a new keeper', async () => {
    await bash(ws, `${FILL}; kill -9 $(ps -o ppid= -p $(cat $DWS_CALL/pid))`);
    expect(await sh(ws, 'rm filler; echo done')).toBe('done\n');
  });
});
