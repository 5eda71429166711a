// What each release stored must open in this one. Never change the fixtures: patch the workflow, or migrate.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { extractArchive } from '../../archive/index.js';
import { KeeperClient } from '../../backends/keeper-client.js';
import { createLocalBackend } from '../../backends/local/index.js';
import { workflowCode } from '../../dist/workers/workflow-code.js';
import { Rig, sh } from '../support/rig.js';

const releases = path.join(__dirname, '../fixtures/released');
const { signal } = new AbortController();
Runtime.install({ logger: new DefaultLogger('ERROR') });

describe.each(readdirSync(releases))('release %s', (release) => {
  const fixture = (...parts) => path.join(releases, release, ...parts);
  const stored = JSON.parse(readFileSync(fixture('home.json'), 'utf8'));
  const { sandbox: name, generation = 'later', text, snapshot, conversation, processes = [] } = stored;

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

  test('its snapshot and any conversation open from its store', async () => {
    const rig = new Rig();
    await extractArchive(fixture('home.tar.gz'), rig.home, { maxBytes: 1e8 });
    // A worker would sweep what is as old as the recording.
    execFileSync('find', [rig.home, '-exec', 'touch', '-h', '{}', '+']);
    await rig.start({ worker: { backends: ['local'] } });
    try {
      const ws = await rig.open({ backend: { type: 'local' }, fromSnapshot: snapshot });
      expect(text).toContain(await sh(ws, 'cat note'));
      const task = conversation && rig.workspaces.get(conversation.workspaceId).getTask('chat');
      expect(await task?.transcript()).toEqual(conversation?.transcript);
    } finally {
      await rig.stop();
    }
  });

  test('its journal, workdir and any processes open', async () => {
    const home = mkdtempSync(path.join(tmpdir(), 'dws-released-'));
    await extractArchive(fixture('home.tar.gz'), home, { maxBytes: 1e8 });

    const [local, step] = [createLocalBackend(home), { signal, progress() {} }];
    const sandbox = { name, deployment: 'd', workspaceId: 'w', spec: { type: 'local', env: {} } };
    await local.open(sandbox, step, { expectFiles: true });
    try {
      const keeper = new KeeperClient(await local.connect(sandbox, signal));
      const binding = { generation, sequence: 5 };
      await keeper.ask('open', binding, signal);
      const settings = { env: {}, secrets: {}, maxCommandTimeoutMs: 1000 };
      const call = (callId, operation, input) =>
        keeper.ask(
          'call',
          { ...binding, callId, settings, request: { operation, input }, waitMs: 5000 },
          signal,
        );
      const command = 'echo $RANDOM | tee note; exit 3';
      const { outcome, inventory } = await call('finished', 'callTool', { name: 'Bash', input: { command } });
      expect(outcome.value).toMatchObject({ content: [{ text }], metadata: { exitCode: 3 } });
      expect(inventory).toMatchObject({ skills: ['tea'], mcps: [{ name: 'docs' }] });
      expect((await call('list', 'listProcesses', {})).outcome.value).toEqual(processes);
    } finally {
      await local.destroy(sandbox, step);
      rmSync(home, { recursive: true });
    }
  });
});
