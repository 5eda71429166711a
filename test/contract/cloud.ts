import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import path from 'node:path';
import { promisify } from 'node:util';
import { describeMachines } from '../stand-ins/machine.js';
import { contract } from './suite.js';

/**
 * Runs the suite on a provider's stand-in. With the variables in `realEnv`, it runs on the real service too, where it
 * counts and removes sandboxes through the backend itself.
 */
export function cloudContract(type, standIn, realEnv, createBackend) {
  const backend = () => ({ type });
  describeMachines(`${type}, on the stand-in`, () => {
    contract({
      setUp: () => standIn.start().then(() => ({ backends: [type], env: standIn.env })),
      tearDown: () => standIn.stop(),
      backend,
      count: (_, id) => standIn.sandboxesOf({ id }).length,
      vanish: (_, status) => standIn.remove(standIn.sandboxesOf(status)[0]),
    });
  });

  (realEnv ? describe : describe.skip)(`${type}, on the real service`, () => {
    const deployment = `test-${randomUUID()}`;
    // In a process of its own, since jest cannot load every SDK.
    async function inBackend(expression, ...args) {
      const file = path.join(__dirname, '../../dist/backends', type, 'index.js');
      const script = `const [backend, signal, args] = [require(process.argv[1]).${createBackend}(), new AbortController().signal, JSON.parse(process.argv[2])];
        ${expression}.then((value) => console.log(JSON.stringify(value ?? null)))`;
      const { stdout } = await promisify(execFile)(
        process.execPath,
        ['-e', script, file, JSON.stringify(args)],
        { env: realEnv },
      );
      return JSON.parse(stdout);
    }
    const deploymentId = createHash('sha256').update(deployment).digest('hex').slice(0, 16);
    contract({
      setUp: () => ({ backends: [type], env: realEnv, deployment }),
      backend,
      count: async (_, id) =>
        (await inBackend('backend.list(args[0], signal)', deploymentId)).filter(
          ({ workspaceId }) => workspaceId === id,
        ).length,
      vanish: (_, { sandbox, spec }) =>
        inBackend('backend.destroy(args[0], { signal })', { name: sandbox, spec: spec.backend }),
    });
  });
}
