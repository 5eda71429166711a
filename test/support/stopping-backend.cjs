const { WorkspaceError } = require('../..');
const { createLocalBackend } = require('../../dist/backends/local/index.js');

/** Like `local`, but a sandbox is stopped from outside at the first request that has its option `stopAt` in it. */
exports.createStoppingBackend = (home) => {
  const local = createLocalBackend(home);
  const [stopped, spared] = [new Set(), new Set()];
  const starting =
    (step) =>
    (sandbox, ...rest) => (stopped.delete(sandbox.name), step(sandbox, ...rest));

  async function connect(sandbox, signal) {
    if (stopped.has(sandbox.name)) throw new WorkspaceError('sandbox_stopped', 'The sandbox is stopped.');
    const link = await local.connect(sandbox, signal);
    const send = link.request.bind(link);
    link.request = (request) => {
      if (!spared.has(sandbox.name) && (request.path + request.body).includes(sandbox.spec.options.stopAt)) {
        for (const set of [stopped, spared]) set.add(sandbox.name);
        link.close();
      }
      return send(request);
    };
    return link;
  }
  return {
    ...local,
    pinnedFields: [],
    check() {},
    open: starting(local.open),
    resume: starting(local.resume),
    connect,
  };
};
