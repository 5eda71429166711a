import { rmSync } from 'node:fs';
import path from 'node:path';
import { parseWorkerOptions } from '../../workers/options.js';
import { describeWhen } from '../support/describe-when.js';
import { countLabelled } from '../support/labels.js';
import { sh } from '../support/rig.js';
import { contract } from './suite.js';

const example = path.join(__dirname, '../../examples/own-backend.mjs');
const backend = (options = {}, name = 'folders') => ({ type: 'custom', name, options });

describeWhen(() => process.platform === 'linux', 'Linux')('the example of a custom backend', () => {
  const rig = contract({
    parts: ['calls', 'lifecycle', 'crashes'],
    setUp: ({ root }) => ({
      backends: [],
      customBackends: {
        folders: [example, 'createFolderBackend', path.join(root, 'folders')],
        others: [example, 'createFolderBackend', path.join(root, 'others')],
      },
    }),
    backend: () => backend(),
    count: ({ root }, id) => countLabelled(path.join(root, 'folders'), 'label.json', id),
    vanish: (_, { workdir }) => rmSync(workdir, { recursive: true }),
  });

  test.each([
    [backend({ projcet: 'a' }), 'invalid_input', 'Invalid backend.options: unknown option "projcet"'],
    [backend({}, 'folder'), 'not_allowed', 'did you mean "folders"?'],
    [backend({}, 'a:b'), 'invalid_input', 'backend.name'],
  ])('%j is refused', async (given, code, message) => {
    await expect(rig.open({ backend: given })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
  });

  test('the name and pinned options never change, and other options do while it is closed', async () => {
    const ws = await rig.open({ backend: backend({ project: 'a' }) });
    const change = (...args) => rig.workspaces.initialize(ws.id, { backend: backend(...args) });
    const inTokyo = { project: 'a', timeZone: 'Asia/Tokyo' };
    await expect(change(inTokyo)).rejects.toThrow('backend.options.timeZone cannot change while it is open');

    await ws.close();
    await expect(change({ project: 'b' })).rejects.toThrow('backend.options.project cannot change: destroy');
    await expect(change({ project: 'a' }, 'others')).rejects.toThrow('backend.name cannot change: destroy');
    await change(inTokyo);
    expect(await sh(ws, 'echo $TZ')).toBe('Asia/Tokyo\n');
  });

  test('gc names the backend of an orphan, and deletes only that sandbox', async () => {
    const open = (name) => rig.open({ backend: backend({ project: 'a' }, name) });
    const [orphan, alive] = await Promise.all([open('others'), open('others')]);
    await rig.handleOf(orphan).terminate();
    expect(await rig.workspaces.gc({ deleteData: true })).toMatchObject({
      orphans: [{ workspaceId: orphan.id, backend: 'custom:others', action: 'deleted' }],
      problems: [],
    });
    expect(countLabelled(path.join(rig.root, 'others'), 'label.json', orphan.id)).toBe(0);
    expect(await sh(alive, 'echo fine')).toBe('fine\n');
  });
});

test('a worker refuses a backend that lacks a method', () => {
  expect(() =>
    parseWorkerOptions({ customBackends: { half: { hostBound: true, pinnedFields: [] } } }),
  ).toThrow('customBackends.half.check: must be a function');
});
