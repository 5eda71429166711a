import { once } from 'node:events';
import { SharedJobs } from '../../../backends/docker/shared-jobs.js';

function waiter() {
  const controller = new AbortController();
  const lines = [];
  const step = { signal: controller.signal, progress: (line) => lines.push(line) };
  return { step, lines, giveUp: () => controller.abort(new Error('gave up')) };
}

test('a job tells a latecomer where it is, stops with its last waiter, and can then start again', async () => {
  const jobs = new SharedJobs();
  const signals = [];
  const work = ({ signal, progress }) => (signals.push(signal), progress('halfway'), once(signal, 'abort'));
  const [first, second] = [waiter(), waiter()];
  const firstResult = jobs.run('key', first.step, work);
  await new Promise(setImmediate);
  const secondResult = jobs.run('key', second.step, work);
  expect(second.lines).toEqual(['halfway']);

  first.giveUp();
  await expect(firstResult).rejects.toThrow('gave up');
  expect(signals.map((signal) => signal.aborted)).toEqual([false]);
  second.giveUp();
  await expect(secondResult).rejects.toThrow('gave up');
  expect(signals.map((signal) => signal.aborted)).toEqual([true]);
  expect(await jobs.run('key', waiter().step, async () => 'fresh')).toBe('fresh');
});

test('a failure is not remembered', async () => {
  const jobs = new SharedJobs();
  await expect(jobs.run('key', waiter().step, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(await jobs.run('key', waiter().step, async () => 'yes')).toBe('yes');
});
