import fc from 'fast-check';
import { escapeId } from '../../../keeper/offload/ids.js';

const seeded = { seed: 20260101, numRuns: 2000 };
const tricky = fc.string({ unit: fc.constantFrom(...'./\\%2EF0\n\x85é😀'), minLength: 1 });
const any = fc.string({ unit: 'binary', minLength: 1, maxLength: 300, size: 'max' });

test.each(['session-1', 'call_2', 'user:7 周报', '100%', '.hidden', '...'])('%s stays as it is', (id) => {
  expect(escapeId(id)).toBe(id);
});

test('any id becomes one short file name', () => {
  fc.assert(
    fc.property(fc.oneof(tricky, any), (id) => {
      const name = escapeId(id);
      expect(name).not.toMatch(/^\.{0,2}$|[/\\\p{Cc}\p{Cs}]/u);
      expect(Buffer.byteLength(name)).toBeLessThanOrEqual(200);
    }),
    seeded,
  );
});

test('an id can be read back from its name, so no two share one', () => {
  fc.assert(
    fc.property(tricky, (id) => escapeId(id).replace(/(%[0-9A-F]{2})+/g, decodeURIComponent) === id),
    seeded,
  );
  const long = 'x'.repeat(300);
  expect(new Set([`${long}a`, `${long}b`, escapeId(`${long}a`)].map(escapeId)).size).toBe(3);
});
