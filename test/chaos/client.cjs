// A service that the chaos run can kill. It gets jobs by IPC, and answers each with its value or its error.
const { Workspaces } = require('../..');

const connected = Workspaces.connect({ outageTimeoutMs: 60_000, onWarning() {} });
process.on('disconnect', () => process.exit());
process.on('message', async ({ id, workspaceId, method, args, streams }) => {
  const workspaces = await connected.catch(() => process.exit());
  let streamed = '';
  if (streams) args.at(-1).onOutput = (text) => (streamed += text);
  try {
    const value = await workspaces.get(workspaceId)[method](...args);
    process.send({ id, value: method === 'fork' ? undefined : value, streamed });
  } catch ({ code, message }) {
    process.send({ id, error: { code, message } });
  }
});
