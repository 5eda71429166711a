import { limits } from '../../../protocol/limits.js';
import { fingerprint } from '../../../workflows/fingerprint.js';
import { SentCalls } from '../../../workflows/workspace/sent-calls.js';

test('a call stays bound to its first generation through a save, until it is among the oldest', () => {
  const sent = new SentCalls([]);
  for (let n = 0; n <= limits.retainedCalls; n++) sent.bind(`call_${n}`, n < 5 ? 'first' : 'second');
  const loaded = new SentCalls(JSON.parse(JSON.stringify(sent.save())));
  expect(loaded.bind('call_1', 'third')).toBe('first');
  expect(['call_0', 'call_5', 'other'].map((id) => loaded.generationOf(id))).toEqual([
    undefined,
    'second',
    undefined,
  ]);
});

test('fingerprints ignore the order of keys, and tell similar ids apart', () => {
  expect(fingerprint({ a: 1, b: [{ c: 2, d: 3 }] })).toBe(fingerprint({ b: [{ d: 3, c: 2 }], a: 1 }));
  const ids = Array.from({ length: 100_000 }, (_, n) => fingerprint(`call_${n}`));
  expect(new Set(ids).size).toBe(ids.length);
});
