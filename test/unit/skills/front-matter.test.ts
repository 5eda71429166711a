import fc from 'fast-check';
import { stringify } from 'yaml';
import { parseSkillFile } from '../../../keeper/skills/front-matter.js';
import { WorkspaceError } from '../../../protocol/errors.js';

const read = (text) => parseSkillFile(Buffer.from(text));
const withFields = (fields) => read(`---\n${fields}\n---\nBody`);
const seeded = { seed: 20260101, numRuns: 300 };

test.each([
  ['a colon', 'Sorts mail: bills first', 'Sorts mail: bills first'],
  ['a colon and a hash', 'Fixes: bug #12', 'Fixes: bug #12'],
  ['a colon on a later line', '\n  Use when: it rains\n  or snows', 'Use when: it rains or snows'],
  ['brackets', '[draft] Brews tea', '[draft] Brews tea'],
  ['only brackets', '[a, b]', '[a, b]'],
  ['a quote at its start', '"Tea" for two', '"Tea" for two'],
  ['Markdown', '*Fast* `tea`', '*Fast* `tea`'],
  ['a mark that YAML takes for a tag', '!important tea', '!important tea'],
  ['quotes', '"Tea: \\"green\\""', 'Tea: "green"'],
  ['a folded block', '>-\n  Brews\n  tea', 'Brews tea'],
  ['a literal block with a rule in it', '|\n  Brews\n  ---\n  tea', 'Brews\n---\ntea'],
  ['a tab for indentation', '>\n\tBrews\n\ttea', 'Brews tea'],
])('a description with %s keeps its full text', (_, written, description) => {
  expect(withFields(`name: tea\ndescription: ${written}\nlicense: MIT`)).toEqual({
    name: 'tea',
    description,
    markdown: 'Body',
    warnings: [],
  });
});

test.each([
  ['keys in capitals', 'Name: tea\nDESCRIPTION: Brews'],
  ['no space after the colons', 'name:tea\ndescription:Brews'],
  ['another field that is broken', 'name: "tea"\nhint: [a] [b]\ndescription: \'Brews\''],
  ['a nested name', 'name: tea\ndescription: Brews\nmetadata:\n  name: other: one'],
  ['comments and empty lines', '# Mine\n\nname: tea # short\n\ndescription: Brews'],
  ['indented fields', '  name: tea\n  hint: a: b\n  description: Brews'],
])('front matter with %s loads', (_, fields) => {
  expect(withFields(fields)).toMatchObject({ name: 'tea', description: 'Brews', warnings: [] });
});

test('a name that looks like a number stays as it is written', () => {
  expect(withFields('name: 1.10\ndescription: no')).toMatchObject({ name: '1.10', description: 'no' });
});

test.each([
  ['name: tea\ndescription: Fixes bug #12', 'starts a comment'],
  [`name: ${'n'.repeat(65)}\ndescription: d`, 'name has 65 characters'],
  ['name: tea\ndescription: Brews\n\nProse that was meant as the body.\nStep: one', 'closed with ---'],
])('what may not be meant loads with a warning (%#)', (fields, warning) => {
  expect(withFields(fields).warnings).toEqual([expect.stringContaining(warning)]);
});

test.each([
  ['', 'does not start with front matter'],
  ['# Tea\n', 'does not start with front matter'],
  ['---\nname: tea\ndescription: Brews\n', 'no closing ---'],
  ['---\n---\n', 'has no name'],
  ['---\nname: tea\ndescription: " "\n---\n', 'has no description'],
  [`---\nname: ${'n'.repeat(201)}\ndescription: d\n---\n`, 'name is over 200'],
  [`---\nname: n\ndescription: ${'d'.repeat(40_000)}\n---\n`, 'front matter is over'],
  [`---\nname: n\nnested: ${'['.repeat(30_000)}\n---\n`, 'has no description'],
])('what cannot load says why (%#)', (text, reason) => {
  expect(() => read(text)).toThrow(reason);
});

test('whatever a YAML library writes is read back, however an editor saves it', () => {
  const words = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 20 }).filter((text) => text.trim());
  const punctuated = fc.string({ minLength: 1 }).filter((text) => text.trim());
  const savings = [
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`),
    (text) => Buffer.from(`\n\n${text.replaceAll('\n', '\r')}`),
    (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
    (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  ];
  const value = fc.oneof(words, punctuated);
  fc.assert(
    fc.property(value, value, value, fc.constantFrom(...savings), (name, description, body, save) => {
      const text = `---\n${stringify({ name, description })}---\n${body}\n---\nmore`;
      expect(parseSkillFile(save(text))).toMatchObject({
        name: name.trim(),
        description: description.trim(),
        markdown: `${body}\n---\nmore`.trim(),
      });
    }),
    seeded,
  );
});

test('any front matter either loads or is refused with a reason', () => {
  const piece = fc.constantFrom('\nname:', '\ndescription:', ' a', ...'\n \t:#-"\'[]{}&*!|>?,\0');
  fc.assert(
    fc.property(fc.array(piece, { size: 'large', maxLength: 30 }), (pieces) => {
      try {
        const { name, description } = withFields(`name: n\ndescription: d${pieces.join('')}`);
        expect(name).toMatch(/^\S(\P{Cc}*\S)?$/u);
        expect(description).not.toBe('');
      } catch (error) {
        if (!(error instanceof WorkspaceError)) throw error;
      }
    }),
    { ...seeded, numRuns: 3000 },
  );
});
