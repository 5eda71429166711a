import fc from 'fast-check';
import { exposedName, prefixOf } from '../../../keeper/mcp/names.js';
import { readToolList } from '../../../keeper/mcp/tool-list.js';

const read = (page) =>
  readToolList({ name: 's', command: 'x' }, async (cursor = '0') => page(Number(cursor)));

test('names fit model APIs, and tell servers and tools apart', () => {
  const word = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 4 });
  const tool = fc.tuple(word('a', '_', '-', 'l'.repeat(20)), word('a', '_', '.', '🍐', 'l'.repeat(30)));
  const tools = fc.uniqueArray(tool, { selector: (pair) => pair.join('/'), minLength: 40, maxLength: 40 });
  fc.assert(
    fc.property(tools, (pairs) => {
      const names = pairs.map(([server, name]) => exposedName(server, name));
      expect(new Set(names).size).toBe(pairs.length);
      for (const [i, name] of names.entries()) {
        expect(name).toMatch(/^[\w-]{1,64}$/);
        expect(pairs.find(([server]) => name.startsWith(prefixOf(server)))[0]).toBe(pairs[i][0]);
      }
    }),
    { seed: 1 },
  );
  expect(exposedName('my_git', 'get-log')).toBe('mcp__my_git__get-log');
});

test.each([
  ['over 1000 pages', (n) => ({ tools: [], nextCursor: `${n + 1}` }), 0],
  [
    'over 1000 entries',
    (n) => ({ tools: [{ name: `a${n}` }, { name: `b${n}` }], nextCursor: `${n + 1}` }),
    1000,
  ],
  [
    'over 4 MiB',
    (n) => ({ tools: [{ name: `a${n}`, description: 'm'.repeat(1e6) }], nextCursor: `${n + 1}` }),
    4,
  ],
])('a list of %s is cut short', async (reason, page, count) => {
  const { tools, warnings } = await read(page);
  expect([tools.length, warnings]).toEqual([count, [expect.stringContaining(reason)]]);
});

test('a malformed tool costs no other, and a missing schema is filled in', async () => {
  const { tools, warnings } = await read(() => ({ tools: [{ description: 'nameless' }, { name: 'ok' }] }));
  expect(tools).toMatchObject([{ definition: { inputSchema: { type: 'object', properties: {} } } }]);
  expect(warnings).toEqual([expect.stringContaining('name: is required')]);
});
