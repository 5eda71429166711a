const { randomBytes, randomUUID } = require('node:crypto');
const { KeeperClient } = require('../../dist/backends/keeper-client.js');

const { signal } = new AbortController();
const step = { signal, progress: () => undefined };

const sandboxOf = (spec = {}) => ({
  name: `dws-${randomBytes(12).toString('hex')}`,
  deployment: 'd',
  workspaceId: 'w',
  spec: { type: 'bubblewrap', env: {}, network: true, ...spec },
});

/** Runs a command over a link of its own, with no Temporal, and returns its output. */
async function runIn(backend, sandbox, command) {
  const keeper = new KeeperClient(await backend.connect(sandbox, signal));
  const binding = { generation: 'g', sequence: 0 };
  const call = {
    ...binding,
    callId: randomUUID(),
    settings: { env: {}, secrets: {}, maxCommandTimeoutMs: 600_000 },
    request: { operation: 'callTool', input: { name: 'Bash', input: { command } } },
    waitMs: 60_000,
  };
  try {
    await keeper.ask('open', binding, signal);
    const { outcome } = await keeper.ask('call', call, signal);
    return outcome.value.content[0].text;
  } finally {
    keeper.link.close();
  }
}

module.exports = { runIn, sandboxOf, step };
