import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { historyOf } from '../support/raw-calls.js';
import { bash, sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });

describe.each([true, false])('with gateway: %s', (gateway) => {
  const connect = (options = {}) => rig.connect({ ...(gateway ? {} : { gateway }), ...options });

  test('four clients stream 40 commands each on one workspace, and nobody is told that workers are away', async () => {
    const [{ id }, warnings] = [await rig.open(), []];
    const { workdir } = await rig.workspaces.get(id).status();
    const clients = await Promise.all(
      [1, 2, 3, 4].map(() => connect({ onWarning: (text) => warnings.push(text) })),
    );
    const calls = clients.flatMap((client) =>
      Array.from({ length: 40 }, async () => {
        let streamed = '';
        // Not `awaitFile`, which polls too often for 160 shells.
        const command = 'for n in 1 2 3 4; do echo $n; sleep 2; done; until [ -e go ]; do sleep 2; done';
        const { state } = await bash(client.get(id), command, { onOutput: (text) => (streamed += text) });
        return [state, streamed];
      }),
    );
    await until(async () => (await clients[0].get(id).status()).calls.length > 50);
    writeFileSync(path.join(workdir, 'go'), '');
    expect(await Promise.all(calls)).toEqual(Array(160).fill(['success', '1\n2\n3\n4\n']));
    expect(warnings).toEqual([]);
  }, 300_000);

  test('100 Writes of 120,000 bytes at once all succeed, and no workflow task fails', async () => {
    const ws = (await connect()).get((await rig.open()).id);
    const write = (_, n) => ws.callTool('Write', { file_path: `f${n}`, content: 'x'.repeat(120_000) });
    const results = await Promise.all(Array.from({ length: 100 }, write));
    expect(new Set(results.map(({ state }) => state))).toEqual(new Set(['success']));
    expect(Number(await sh(ws, 'cat f* | wc -c'))).toBe(12_000_000);
    expect(rig.workers[0].log).not.toMatch(/continue.?as.?new|terminal/i);
  }, 300_000);
});

test('twenty queued initializes with 60 kB of skills each stay within a payload', async () => {
  const ws = await rig.open({ backend: { type: 'local' }, limits: { historyEvents: 20 } });
  const skill = path.join(rig.newDir(), 'big');
  mkdirSync(skill);
  writeFileSync(
    path.join(skill, 'SKILL.md'),
    `---\nname: big\ndescription: Big\n---\n${randomBytes(30_000).toString('hex')}`,
  );
  const spec = (n) => ({
    backend: { type: 'local' },
    labels: { n: `${n}` },
    skillPaths: [skill],
    limits: { historyEvents: 20 },
  });
  const clients = await Promise.all([0, 1, 2].map(() => rig.connect()));
  await Promise.all(Array.from({ length: 20 }, (_, n) => clients[n % 3].initialize(ws.id, spec(n))));

  const query = `WorkflowId = 'workspace:${ws.id}'`;
  const sizes = [];
  for await (const { history } of rig.temporal.workflow.list({ query }).intoHistories())
    sizes.push(
      history.events[0].workflowExecutionStartedEventAttributes.input?.payloads[0]?.data.length ?? 0,
    );
  expect(Math.max(...sizes)).toBeGreaterThan(100_000);
  expect(Math.max(...sizes)).toBeLessThan(600_000);
});

test('a move with 3 MB of variables is refused before it is sent', async () => {
  const ws = await rig.open();
  const env = { BIG: 'x'.repeat(3_000_000) };
  await expect(ws.moveTo({ type: 'local', env })).rejects.toMatchObject({ code: 'too_large' });
  await expect(ws.deleteSnapshot(env.BIG)).rejects.toMatchObject({ code: 'too_large' });
  expect((await historyOf(rig, ws)).filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
});
