import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { bash, sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig({ backends: ['local'] });
const local = (fields = {}) => ({ backend: { type: 'local', ...fields } });
const failure = (code, message) => ({
  name: 'WorkspaceError',
  code,
  message: expect.stringMatching(message),
});

test('a workspace that was never initialized says so, and what to do', async () => {
  const ws = rig.workspaces.get(rig.newId());
  for (const request of [() => bash(ws, 'true'), () => ws.status(), () => ws.pause(), () => ws.close()]) {
    await expect(request()).rejects.toMatchObject(failure('not_initialized', /Initialize it with a spec/));
  }
});

test('another spec is applied where it can be, and refused by field where it cannot', async () => {
  const workdir = rig.newDir();
  const ws = await rig.open(local({ workdir, env: { MODE: 'one' } }));
  await rig.workspaces.initialize(ws.id, local({ workdir, env: { MODE: 'two' } }));
  expect(await sh(ws, 'echo $MODE')).toBe('two\n');

  const moved = rig.workspaces.initialize(ws.id, local({ workdir: rig.newDir(), env: { MODE: 'three' } }));
  await expect(moved).rejects.toMatchObject(failure('spec_conflict', /backend\.workdir cannot change/));
  expect(await sh(ws, 'echo $MODE')).toBe('two\n');
});

test('an unknown option suggests the nearest', async () => {
  await expect(rig.open(local({ workDir: '.' }))).rejects.toMatchObject(
    failure('invalid_input', /did you mean "workdir"/),
  );
  const call = bash(rig.workspaces.get('any'), 'true', { callID: 'x' });
  await expect(call).rejects.toMatchObject(failure('invalid_input', /did you mean "callId"/));
});

test('the client resolves a relative workdir and makes it, and destroy leaves it', async () => {
  const workdir = path.join(rig.newDir(), 'new', 'deep');
  const ws = await rig.open(local({ workdir: path.relative('.', workdir) }));
  await sh(ws, 'touch mine');
  await ws.destroy();
  expect(existsSync(path.join(workdir, 'mine'))).toBe(true);
  expect((await ws.status()).state).toBe('destroyed');
});

test('the worker refuses backends, directories and secrets that it was not given', async () => {
  const escape = path.join(rig.newDir(), 'escape');
  mkdirSync(path.join(rig.root, 'outside'));
  symlinkSync(path.join(rig.root, 'outside'), escape);
  for (const [spec, message] of [
    [{ backend: { type: 'docker' } }, /--backends local,docker/],
    [local({ workdir: path.join(rig.root, 'dirs-beside') }), /--allow-dir/],
    [local({ workdir: path.join(escape, 'below') }), /really .*outside/],
    [local({ env: { KEY: { secret: 'WORKER_ONLY' } } }), /--secret WORKER_ONLY/],
  ]) {
    const id = rig.newId();
    await expect(rig.workspaces.initialize(id, spec)).rejects.toMatchObject(failure('not_allowed', message));
    await until(async () => (await rig.handleOf({ id }).describe()).status.name === 'COMPLETED');
  }
});

test('a workspace that failed to open stays, and resume tries again', async () => {
  const [id, workdir] = [rig.newId(), path.join(rig.newDir(), 'blocked')];
  writeFileSync(workdir, '');
  await expect(rig.workspaces.initialize(id, local({ workdir }))).rejects.toMatchObject({
    code: 'backend_failed',
  });
  const ws = rig.workspaces.get(id);
  expect(await ws.status()).toMatchObject({ state: 'failed', reason: expect.stringContaining(workdir) });
  await expect(bash(ws, 'true')).rejects.toMatchObject(failure('failed', /resume it/));

  rmSync(workdir);
  await ws.resume();
  expect(await sh(ws, 'pwd')).toBe(`${workdir}\n`);
});

test('the file tools stay inside the workdir', async () => {
  const [ws, outside] = [await rig.open(), rig.newDir()];
  await sh(ws, `ln -s ${outside} out`);
  for (const file_path of ['out/x', path.join(outside, 'x'), '../x']) {
    expect((await ws.callTool('Write', { file_path, content: '' })).state).toBe('error');
  }
  expect(existsSync(path.join(outside, 'x'))).toBe(false);
});

test('list finds workspaces by state, with no word from them', async () => {
  const [ready, paused] = await Promise.all([rig.open(), rig.open()]);
  await paused.pause();
  const idsIn = async (state) => (await rig.workspaces.list({ state })).map(({ id }) => id);
  await until(
    async () => (await idsIn('paused')).includes(paused.id) && (await idsIn('ready')).includes(ready.id),
  );
  expect(await idsIn('ready')).not.toContain(paused.id);
});

test('await using closes a workspace', async () => {
  const id = rig.newId();
  {
    await using ws = await rig.workspaces.initialize(id, local());
    await sh(ws, 'true');
  }
  expect((await rig.workspaces.get(id).status()).state).toBe('closed');
});
