// What each release stored must open in this one. Never change the fixtures: patch the workflow, or migrate.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { extractArchive } from '../../archive/index.js';
import { KeeperClient } from '../../backends/keeper-client.js';
import { createLocalBackend } from '../../backends/local/index.js';
import { workflowCode } from '../../dist/workers/workflow-code.js';
import { openStorage } from '../../storage/index.js';

const releases = path.join(__dirname, '../fixtures/released');
const { signal } = new AbortController();
Runtime.install({ logger: new DefaultLogger('ERROR') });

describe.each(readdirSync(releases))('release %s', (release) => {
  const fixture = (...parts) => path.join(releases, release, ...parts);

  test('its histories replay', async () => {
    const files = readdirSync(fixture('histories'));
    const histories = files.map((file) =>
      JSON.parse(gunzipSync(readFileSync(fixture('histories', file))).toString()),
    );
    const errors = [];
    for await (const { error } of Worker.runReplayHistories(await workflowCode({}), histories))
      errors.push(error?.message);
    expect(errors).toEqual(files.map(() => undefined));
  });

  test('its journal, workdir, store and snapshot open', async () => {
    const { sandbox: name, text, snapshot } = JSON.parse(readFileSync(fixture('home.json'), 'utf8'));
    const home = mkdtempSync(path.join(tmpdir(), 'dws-released-'));
    await extractArchive(fixture('home.tar.gz'), home, { maxBytes: 1e8 });

    const copy = path.join(home, 'copy');
    await extractArchive(await openStorage(undefined, home).get(snapshot.archive), copy, { maxBytes: 1e8 });
    expect(text).toContain(readFileSync(path.join(copy, 'note'), 'utf8'));

    const [local, step] = [createLocalBackend(home), { signal, progress() {} }];
    const sandbox = { name, deployment: 'd', workspaceId: 'w', spec: { type: 'local', env: {} } };
    await local.open(sandbox, step, { expectFiles: true });
    try {
      const keeper = new KeeperClient(await local.connect(sandbox, signal));
      const binding = { generation: 'later', sequence: 5 };
      await keeper.ask('open', binding, signal);
      const settings = { env: {}, secrets: {}, maxCommandTimeoutMs: 1000 };
      const request = {
        operation: 'callTool',
        input: { name: 'Bash', input: { command: 'echo $RANDOM | tee note; exit 3' } },
      };
      const { outcome, inventory } = await keeper.ask(
        'call',
        { ...binding, callId: 'finished', settings, request, waitMs: 5000 },
        signal,
      );
      expect(outcome.value).toMatchObject({ content: [{ text }], metadata: { exitCode: 3 } });
      expect(inventory).toMatchObject({ skills: ['tea'], mcps: [{ name: 'docs' }] });
    } finally {
      await local.destroy(sandbox, step);
      rmSync(home, { recursive: true });
    }
  });
});
