import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { useRig } from './support/rig.js';
import { until } from './support/until.js';

const rig = useRig();

function start(name, env = {}) {
  const child = spawn(process.execPath, [path.join(__dirname, '../examples', name)], {
    env: { ...process.env, ...rig.env, ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, output }));
  return { child, ended, printed: (pattern) => until(() => pattern.exec(output)) };
}

test('the service keeps a workspace for each session', async () => {
  const service = start('service.mjs', { PORT: '0' });
  try {
    const [url] = await service.printed(/http:\S+/);
    const send = async (session, init) => (await fetch(`${url}/sessions/${session}`, init)).json();
    const append = (session, key) =>
      send(session, {
        method: 'POST',
        headers: { 'Idempotency-Key': key },
        body: 'printf x >> log; cat log',
      });
    const answers = [
      await append('ann', '1'),
      await append('ann', '1'),
      await append('ann', '2'),
      await append('bo', '1'),
    ];
    expect(answers.map(({ output }) => output)).toEqual(['x', 'x', 'xx', 'x']);
    for (const session of ['ann', 'bo']) expect(await send(session, { method: 'DELETE' })).toEqual({});
  } finally {
    service.child.kill();
  }
});

test('the approval outlasts the program that asked', async () => {
  const killed = start('approval.mjs');
  await killed.printed(/Allow/);
  killed.child.kill('SIGKILL');

  const again = start('approval.mjs');
  await again.printed(/Allow ".*rm -v old.log.*"/);
  again.child.stdin.end('y\n');
  expect(await again.ended).toEqual({ code: 0, output: expect.stringMatching(/success: .*old\.log/) });
});

test('the batch reports each task', async () => {
  expect(await start('batch.mjs').ended).toEqual({
    code: 0,
    output: 'is-7-prime: succeeded\nis-9-prime: failed\nis-13-prime: succeeded\n',
  });
});
