// Three tasks, each in a workspace of its own. Kill this program or the worker and start it again: it goes on.
//
//   dws dev
//   node examples/batch.mjs
import { Workspaces } from 'durable-workspace';

const tasks = [7, 9, 13].map((number) => ({
  id: `is-${number}-prime`,
  command: `seq ${number} | awk '${number} % $1 == 0' > divisors`,
  verify: '[ $(wc -l < divisors) -eq 2 ]',
}));

const workspaces = await Workspaces.connect();
const batch = await workspaces.runBatch('batch-example', tasks, { spec: { backend: { type: 'local' } } });
await batch.wait();
for await (const { id, status } of batch.results()) console.log(`${id}: ${status}`);

// Until it is deleted, running it again only reports these results.
await batch.delete();
await workspaces.disconnect();
