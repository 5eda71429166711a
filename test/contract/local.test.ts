import { readdirSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import { contract } from './suite.js';

contract({
  backend: () => ({ type: 'local' }),
  count: (rig, id) =>
    readdirSync(path.join(rig.home, 'local')).filter((name) =>
      readFileSync(path.join(rig.home, 'local', name, 'sandbox.json'), 'utf8').includes(id),
    ).length,
  vanish: (_, { workdir }) => rmSync(workdir, { recursive: true }),
});
