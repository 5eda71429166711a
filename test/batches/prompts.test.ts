import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { runs, useModelServer } from '../support/model-server.js';
import { Rig } from '../support/rig.js';
import { expectNoWorkspaces, resultsOf } from './helpers.js';

const models = useModelServer();
const rig = new Rig();
beforeAll(() => rig.start({ worker: { env: models.env } }));
afterAll(() => rig.stop());

async function resultOf(task, options) {
  const spec = { backend: { type: 'local' } };
  const batch = await rig.workspaces.runBatch(randomUUID(), [{ id: 'a', ...task }], { spec, ...options });
  await batch.wait();
  return (await resultsOf(batch))[0];
}

test("an agent's work is verified, and each attempt keeps its transcript and its tokens", async () => {
  const { model } = models.script([{ text: 'Nothing to do.' }, runs('touch made'), { text: 'Made it.' }]);
  const result = await resultOf({ prompt: 'Make it.', verify: '[ -e made ]' }, { model, maxAttempts: 2 });
  expect(result).toMatchObject({
    status: 'succeeded',
    attempts: 2,
    output: 'Made it.',
    tokens: { inputTokens: 300, outputTokens: 30 },
  });
  const saved = rig.newDir();
  await result.saveFiles(saved);
  expect(readFileSync(path.join(saved, 'transcript-1.jsonl'), 'utf8')).toContain('Nothing to do.');
});

test('an agent is stopped at its timeout', async () => {
  const { model } = models.script([runs('sleep 600')]);
  const result = await resultOf({ prompt: 'Wait.' }, { model, taskTimeoutMs: 1000 });
  expect(result).toMatchObject({ status: 'failed', error: 'The agent timed out after 1000 ms.' });
  expect(result.durationMs).toBeLessThan(18_000);
  await expectNoWorkspaces(rig);
});

test('whoever waits is told that the model is down', async () => {
  const told = () => rig.warnings.some((warning) => /answered 503: Down.*Still trying/.test(warning));
  const { model } = models.script(() =>
    told() ? { text: 'Back.' } : { status: 503, headers: { 'retry-after': '1' }, message: 'Down.' },
  );
  expect(await resultOf({ prompt: 'Hi.' }, { model })).toMatchObject({ output: 'Back.', attempts: 1 });
});
