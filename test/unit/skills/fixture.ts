import { mkdtempSync } from 'node:fs';
import path from 'node:path';
import { packSkill, packSkills } from '../../../archive/index.js';
import { Skills } from '../../../keeper/skills/skills.js';
import { callContext } from '../../support/calls.js';
import { writeTree } from '../../support/skills.js';
import { useSandbox } from '../tools/fixture.js';

/** The keeper's skills over a fresh workdir for each test, and ways to hand it skills as a client and a worker do. */
export function useSkills() {
  const sandbox = useSandbox();
  const fixture = {
    sandbox,
    skills: undefined as Skills,
    /** As after the keeper's death. */
    restart: () => void (fixture.skills = new Skills(sandbox.context)),
    /** A new folder on the host. */
    folder: (name, files) => writeTree(path.join(mkdtempSync(path.join(sandbox.root, 'host-')), name), files),
    add: async (source) =>
      fixture.skills.add({ source }, await callContext(sandbox.context, (await packSkill(source)).stream)),
    addFiles: async (files) => fixture.skills.add({ files }, await callContext(sandbox.context)),
    seed: async (...paths) =>
      fixture.skills.seed(await callContext(sandbox.context, await packSkills(paths))),
    names: async () => (await fixture.skills.scan()).map(({ name }) => name),
    warnings: async () => (await fixture.skills.scan(), fixture.skills.inventory().warnings),
  };
  beforeEach(fixture.restart);
  return fixture;
}
