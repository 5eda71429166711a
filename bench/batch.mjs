// Runs command tasks on a server of its own, and prints the throughput and the worker's memory for each tenth of them.
// Usage: node bench/batch.mjs [tasks = 1000] [concurrency = 4]
import { local, residentMb, withStack } from './stack.mjs';

const [total = 1000, concurrency = 4] = process.argv.slice(2).map(Number);
const tasks = Array.from({ length: total }, (_, index) => ({ id: String(index), command: `echo ${index}` }));

await withStack(async ({ workspaces, worker }) => {
  console.log(
    `${total} tasks, ${concurrency} at once. The idle worker has ${residentMb(worker.pid).toFixed(0)} MB.`,
  );
  console.log('done\tseconds\ttasks/s\tworker MB');
  const startedAt = performance.now();
  const seconds = () => (performance.now() - startedAt) / 1000;
  const tenthOf = (done) => Math.floor((10 * done) / total);
  let last = { done: 0, at: 0 };

  const batch = await workspaces.runBatch('bench', tasks, { spec: local, concurrency });
  await batch.wait({
    onProgress({ succeeded, failed }) {
      const now = { done: succeeded + failed, at: seconds() };
      if (tenthOf(now.done) === tenthOf(last.done)) return;
      const rate = (now.done - last.done) / (now.at - last.at);
      console.log(
        [now.done, now.at.toFixed(1), rate.toFixed(2), residentMb(worker.pid).toFixed(0)].join('\t'),
      );
      last = now;
    },
  });
  const rate = total / seconds();

  let right = 0;
  for await (const { id, output, attempts } of batch.results())
    if (output === `${id}\n` && attempts === 1) right++;
  if (right !== total)
    throw new Error(`Only ${right} of ${total} tasks gave the right output at the first attempt.`);
  console.log(
    `${rate.toFixed(2)} tasks/s. The worker's peak was ${residentMb(worker.pid, 'VmHWM').toFixed(0)} MB.`,
  );
});
