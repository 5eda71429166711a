import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { packSkills } from '../../../archive/index.js';
import { SkillState } from '../../../keeper/skills/state.js';
import { checkHostPath } from '../../../activities/allowed-paths.js';
import { skillText } from '../../support/skills.js';
import { zipOf } from '../archive/helpers.js';
import { useSkills } from './fixture.js';

const fixture = useSkills();
const { sandbox, folder, seed, names } = fixture;
const tea = () => folder('tea', { 'SKILL.md': skillText('tea') });

test('each path is a skill, an archive or a folder of those, and every skip has a reason', async () => {
  const many = folder('many', {
    'mail/SKILL.md': skillText('mail'),
    'odd/SKILL.md': skillText('even'),
    'open/SKILL.md': '---\nname: open\n',
    'plain/notes.txt': '',
    'tea/SKILL.md': skillText('tea'),
    'torn.zip': 'PK\x03\x04',
    'two.zip': zipOf(...['a', 'b'].map((name) => ({ name: `${name}/SKILL.md`, content: skillText(name) }))),
    'README.md': '',
  });
  symlinkSync('nowhere', path.join(many, 'dangling'));
  const empty = folder('empty', {});
  const warnings = await seed(tea(), many, empty);

  expect(await names()).toEqual(['a', 'b', 'even', 'mail', 'tea']);
  expect(warnings.map((warning) => warning.replaceAll(`${many}/`, ''))).toEqual([
    expect.stringMatching(/^Skipped dangling: .*does not exist/),
    expect.stringMatching(/^odd: .*unlike its folder/),
    expect.stringMatching(/^Skipped open: .*no closing ---/),
    'Skipped plain: It has no SKILL.md.',
    expect.stringMatching(/^Skipped tea: It has the same SKILL.md as /),
    expect.stringMatching(/^Skipped torn.zip: .*damaged/),
    `Skipped ${empty}: It has no SKILL.md.`,
  ]);
  expect(await seed(tea(), many, empty)).toEqual(warnings);
  expect(readdirSync(sandbox.path('.'))).toEqual(['skills']);
});

test('the same files give the same bytes, and a missing path is an error', async () => {
  const source = tea();
  const pack = async () => buffer(await packSkills([source]));
  expect((await pack()).equals(await pack())).toBe(true);
  await expect(packSkills([source, `${source}-typo`])).rejects.toMatchObject({ code: 'not_found' });
});

test("a link cannot bring in what lies outside the worker's directories", async () => {
  const secret = folder('secret', { 'SKILL.md': skillText('secret') });
  const many = folder('many', { 'tea/SKILL.md': skillText('tea') });
  symlinkSync(secret, path.join(many, 'linked'));
  symlinkSync(path.join(secret, 'SKILL.md'), path.join(many, 'tea/leak'));
  const roots = { allowDirs: [many], home: sandbox.context.stateDir };
  const options = { checkPath: (given) => checkHostPath(given, 'A skill', roots) };

  const packed = (await buffer(await packSkills([many], options))).toString();
  expect(packed).not.toContain('About secret');
  expect(packed.match(/outside the worker's directories/g)).toHaveLength(2);
  await expect(packSkills([secret], options)).rejects.toMatchObject({ code: 'not_allowed' });
});

test.each([
  ['removed', () => fixture.skills.remove('tea')],
  ['reset', () => fixture.skills.reset()],
  ['deleted with all of skills/', () => rmSync(sandbox.path('skills'), { recursive: true })],
])('a skill that was %s is not seeded again', async (_, remove) => {
  await seed(tea());
  await remove();
  fixture.restart();
  expect(await seed(tea())).toEqual([]);
  expect(await names()).toEqual([]);
});

test('a workdir that has a skills/ is not fresh, and one that has other files is', async () => {
  mkdirSync(sandbox.path('skills'));
  expect(await seed(tea())).toEqual([expect.stringContaining('skillPaths were not applied')]);
  expect(await names()).toEqual([]);

  rmSync(sandbox.path('skills'), { recursive: true });
  rmSync(path.join(sandbox.context.stateDir, 'skills.json'));
  sandbox.put('data/table.csv');
  fixture.restart();
  await seed(tea());
  expect(await names()).toEqual(['tea']);
});

test('a keeper that dies while it seeds leaves the workdir fresh', async () => {
  const staging = sandbox.path('.dws-1.tmp');
  sandbox.put(`${staging}/skills/half/SKILL.md`, skillText('half'));
  await new SkillState(sandbox.context.stateDir).update({ change: { staging, seeding: [] } });
  fixture.restart();
  await seed(tea());
  expect(await names()).toEqual(['tea']);
  expect(readdirSync(sandbox.path('.'))).toEqual(['skills']);
});
