import { awaitFile, bash, sh } from '../../support/rig.js';
import { until } from '../../support/until.js';

/** Finds the keeper from inside a command: the nearest ancestor that is Node.js. */
export const KEEPER = `p=$$; until ps -o args= -p $p | grep -q 'keeper.*[.]cjs {'; do p=$(ps -o ppid= -p $p); done; echo $p`;

export function crashes({ rig, open }) {
  let ws;
  beforeAll(async () => (ws = await open()));

  /** Starts a command, and resolves once it is halfway. `finish` lets it go on, and checks that it ran once. */
  async function halfway(name) {
    let streamed = '';
    const command = `echo start >> ${name}.starts; echo p1; ${awaitFile(`${name}.go`)}; echo p2; exit 4`;
    const call = bash(ws, command, { onOutput: (text) => (streamed += text) });
    await until(() => streamed === 'p1\n');
    return async function finish() {
      await sh(ws, `touch ${name}.go`);
      expect(await call).toMatchObject({ text: 'p1\np2\n[Exit code 4]', metadata: { exitCode: 4 } });
      expect(streamed).toBe('p1\np2\n');
      expect(await sh(ws, `cat ${name}.starts`)).toBe('start\n');
    };
  }

  test('a command outlives a worker that is killed, and so does what was read', async () => {
    await sh(ws, 'echo one > n.txt');
    await ws.callTool('Read', { file_path: 'n.txt' });
    const finish = await halfway('killed');
    await rig.restartWorkers('SIGKILL');
    await finish();

    await ws.callTool('Edit', { file_path: 'n.txt', old_string: 'one', new_string: 'two' });
    await ws.callTool('Edit', { file_path: 'n.txt', old_string: 'two', new_string: 'three' });
    expect(await sh(ws, 'cat n.txt')).toBe('three\n');
  });

  test('a worker that is asked to stop exits cleanly, and leaves the command running', async () => {
    const finish = await halfway('stopped');
    expect(await rig.workers[0].kill('SIGTERM')).toBe(0);
    await rig.startWorker();
    await finish();
  });

  test('a command outlives its keeper', async () => {
    const keeper = await sh(ws, KEEPER);
    const finish = await halfway('orphaned');
    expect(await sh(ws, `kill -9 ${keeper.trim()}; echo survived`)).toBe('survived\n');
    await finish();
    expect(await sh(ws, KEEPER)).not.toBe(keeper);
  });

  test('a new keeper still enforces the timeout of a command that it took over', async () => {
    const result = await ws.callTool('Bash', {
      command: `kill -9 $(${KEEPER}); echo began; sleep 600`,
      timeout: 2000,
    });
    expect(result).toMatchObject({ state: 'interrupted', metadata: { reason: 'timeout' } });
    expect(result.text).toContain('began');
  });

  test('a command that is killed with all that watches it is interrupted, and not run again', async () => {
    const send = () => bash(ws, `echo start >> wiped.starts; kill -9 $(${KEEPER}) 0`, { callId: 'wiped' });
    expect(await send()).toMatchObject({ state: 'interrupted', metadata: { reason: 'sandbox_lost' } });
    expect((await send()).state).toBe('interrupted');
    expect(await sh(ws, 'cat wiped.starts')).toBe('start\n');
  });
}
