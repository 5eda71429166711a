// The example of a custom backend, but `open` reports its progress until the file `gate` exists.
const { existsSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { createFolderBackend } = require('../../examples/own-backend.mjs');

exports.createSlowBackend = (root, gate) => {
  const backend = createFolderBackend(root);
  async function open(sandbox, step, options) {
    step.progress('Warming up');
    while (!existsSync(gate)) await sleep(20, undefined, { signal: step.signal });
    await backend.open(sandbox, step, options);
  }
  return { ...backend, open };
};
