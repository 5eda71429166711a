import { rmSync } from 'node:fs';
import path from 'node:path';
import { describeBubblewrap } from '../support/bubblewrap.js';
import { countLabelled } from '../support/labels.js';
import { contract } from './suite.js';

describeBubblewrap('bubblewrap', () => {
  contract({
    setUp: () => ({ backends: ['bubblewrap'] }),
    backend: () => ({ type: 'bubblewrap' }),
    count: (rig, id) => countLabelled(path.join(rig.home, 'bubblewrap'), 'sandbox.json', id),
    vanish: (rig, { sandbox }) =>
      rmSync(path.join(rig.home, 'bubblewrap', sandbox, 'workdir'), { recursive: true }),
  });
});
