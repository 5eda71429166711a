import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { cliOf } from '../support/cli.js';
import { dockerImage, describeDocker } from '../support/docker.js';
import { useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const rig = useRig();
const dws = cliOf(rig);

test('a workspace is local by default, and goes through its whole life', async () => {
  const id = rig.newId();
  expect(await dws.json(['init', id])).toMatchObject({ id, state: 'ready', backend: 'local' });
  expect(await dws(['pause', id])).toEqual({ code: 0, stdout: '', stderr: `Workspace "${id}" is paused.\n` });
  expect((await dws(['status', id])).stdout).toMatch(/^State +paused$/m);
  await until(async () => (await rig.workspaces.list({ state: 'paused' })).length > 0);
  expect((await dws(['ls', '--state', 'paused'])).stdout).toMatch(
    new RegExp(`^ID .*\n${id} +paused +local +\\S+.*\n$`),
  );
  expect(await dws.json(['resume', id])).toMatchObject({ state: 'ready' });
  expect(await dws.json(['close', id])).toMatchObject({ state: 'closed' });
  expect(await dws.json(['init', id])).toMatchObject({ state: 'ready' });
  expect(await dws.json(['destroy', id])).toMatchObject({ state: 'destroyed' });
});

test('flags override the spec file, and later ones change only what they name', async () => {
  const [id, directory] = [rig.newId(), rig.newDir()];
  const file = path.join(directory, 'spec.yaml');
  writeFileSync(file, 'backend:\n  workdir: work\n  env: { A: file, B: file }\n');
  await dws.json(['init', id, '--spec', file, '--env', 'B=x=y']);
  const { spec } = await dws.json(['init', id, '--secret', 'TEST_TOKEN']);
  expect(spec.backend).toEqual({
    type: 'local',
    workdir: path.join(directory, 'work'),
    env: { A: 'file', B: 'x=y', TEST_TOKEN: { secret: 'TEST_TOKEN' } },
  });
});

test('a path in a flag starts from the current directory', async () => {
  const cwd = rig.newDir();
  const { workdir } = await dws.json(['init', rig.newId(), '--workdir', 'here'], { cwd });
  expect(workdir).toBe(path.join(cwd, 'here'));
});

test.each([
  [['init', 'w', '--base-image', 'debian'], 2, '--base-image applies only with --backend docker'],
  [['init', 'w', '--no-network'], 2, '--no-network applies only'],
  [['init', 'w', '--wrokdir', 'x'], 2, 'Did you mean --workdir?'],
  [['init', 'w', '--env', 'A'], 2, 'NAME=VALUE'],
  [['init', 'w', '--spec', 'absent.yaml'], 1, 'absent.yaml: there is no such file'],
  [['status', 'w'], 1, 'Workspace "w" is not initialized'],
  [['status'], 2, "missing required argument 'id'"],
])('%j exits with %d, a message and no stack', async (args, code, message) => {
  const ending = await dws(args);
  expect(ending).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
  expect(ending.stderr).not.toMatch(/^\s+at /m);
});

test('a closed pipe is no error', async () => {
  const ls = dws.start(['ls']);
  ls.child.stdout.destroy();
  expect(await ls.ended).toMatchObject({ code: 0, stderr: '' });
});

describeDocker('on Docker', () => {
  test('a workspace that left nothing behind reopens with the spec that it had', async () => {
    const id = rig.newId();
    await dws.json([
      'init',
      id,
      '--backend',
      'docker',
      '--base-image',
      dockerImage,
      '--no-network',
      '--cpus',
      '0.5',
    ]);
    await dws.json(['close', id]);
    expect(await dws.json(['init', id])).toMatchObject({
      state: 'ready',
      spec: { backend: { type: 'docker', baseImage: dockerImage, network: false, cpus: 0.5 } },
    });
  });
});
