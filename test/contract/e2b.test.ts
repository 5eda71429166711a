import { E2bStandIn } from '../stand-ins/e2b/index.js';
import { describeMachines } from '../stand-ins/machine.js';
import { contract } from './suite.js';

const backend = () => ({ type: 'e2b' });

describeMachines('e2b, on the stand-in', () => {
  const e2b = new E2bStandIn();
  contract({
    setUp: () => e2b.start().then(() => ({ backends: ['e2b'], env: e2b.env })),
    tearDown: () => e2b.stop(),
    backend,
    count: (_, id) => e2b.sandboxesOf({ id }).length,
    vanish: (_, status) => e2b.sandboxesOf(status)[0].kill(),
  });
});

// This spends the key's credit, so it takes a variable of its own.
const apiKey = process.env.DWS_TEST_E2B_KEY;
(apiKey ? describe : describe.skip)('e2b, on the real service', () => {
  async function send(method, path) {
    const response = await fetch(`https://api.e2b.app${path}`, { method, headers: { 'x-api-key': apiKey } });
    if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}.`);
    return response;
  }
  const sandboxesOf = async (id) =>
    (await send('GET', `/v2/sandboxes?metadata=dws.workspace%3D${id}`)).json();

  contract({
    setUp: () => ({ backends: ['e2b'], env: { E2B_API_KEY: apiKey, E2B_DOMAIN: 'e2b.app' } }),
    backend,
    count: async (_, id) => (await sandboxesOf(id)).length,
    vanish: async (_, { id }) => send('DELETE', `/sandboxes/${(await sandboxesOf(id))[0].sandboxID}`),
  });
});
