// Runs one command in a new bubblewrap sandbox, from a process whose user, Node.js and PATH a test chooses.
// Its arguments are the worker's home and the command. It prints the result or the error as JSON.
const { createBubblewrapBackend } = require('../../dist/backends/bubblewrap/index.js');
const { runIn, sandboxOf, step } = require('./bubblewrap-calls.cjs');

async function main(home, command) {
  const backend = createBubblewrapBackend({ home, allowDirs: [] });
  const sandbox = sandboxOf();
  try {
    await backend.open(sandbox, step, { expectFiles: false });
    return { text: await runIn(backend, sandbox, command) };
  } catch ({ code, message }) {
    return { code, message };
  } finally {
    await backend.destroy(sandbox, step);
  }
}

// A link does not keep a process alive.
const alive = setInterval(() => undefined, 1000);
main(...process.argv.slice(2))
  .then((result) => console.log(JSON.stringify(result)))
  .finally(() => clearInterval(alive));
