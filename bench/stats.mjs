export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
}

export const median = (values) => percentile(values, 0.5);

/**
 * Times each contender `rounds` times. They take turns in blocks, so that a slow spell of the machine hits them all,
 * while what one leaves to do in the background falls mostly on its own next call.
 */
export async function interleaved(contenders, { rounds, warmUp = 0, block = 10 }) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let done = -warmUp; done < rounds; done += block) {
    for (const [name, run] of Object.entries(contenders)) {
      for (let n = done; n < done + block; n++) {
        const ms = await timed(run);
        if (n >= 0) times[name].push(ms);
      }
    }
  }
  return times;
}

const shown = (value) => (typeof value === 'number' ? String(Number(value.toPrecision(3))) : (value ?? ''));

/** Prints one row of the results. A target is `['<=' | '>=', bound]`, on the ratio if there is one. */
export function report(measure, { ours, other, unit = 'ms', target }) {
  const ratio = typeof other === 'number' ? ours / other : undefined;
  const judged = ratio ?? ours;
  const met = target && (target[0] === '<=' ? judged <= target[1] : judged >= target[1]);
  const withUnit = (value) => (typeof value === 'number' ? `${shown(value)} ${unit}` : shown(value));
  const goal = target ? `${target.join(' ')}: ${met ? 'met' : 'MISSED'}` : '';
  console.log(`| ${measure} | ${withUnit(ours)} | ${withUnit(other)} | ${shown(ratio)} | ${goal} |`);
}
