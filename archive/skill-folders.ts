// What makes a folder a skill. The side that packs and the keeper must agree on it.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { WorkspaceError } from '../protocol/errors.js';
import { cannot } from './errors.js';

export const SKILL_FILE = 'SKILL.md';

/** The member of a `packSkills` tar that says what the others are. Each is named by its index in `entries`. */
export const SEED_MANIFEST = 'manifest.json';
export const seedManifest = z.object({
  version: z.literal(1),
  entries: z.array(z.object({ source: z.string(), skipped: z.string().optional() })),
});

/** The names in a folder, in an order that no locale changes. */
export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(cannot('read', folder))).sort();
}

/** Which of a folder's names is its SKILL.md, in any letter case. */
export function skillFileAmong(names: string[]): string | undefined {
  return names.includes(SKILL_FILE) ? SKILL_FILE : names.find((name) => /^skill\.md$/i.test(name));
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** `['.']` if `root` is a skill, and otherwise the names of the skills directly in it. */
export async function findSkillFolders(root: string): Promise<string[]> {
  const names = await namesIn(root);
  if (skillFileAmong(names)) return ['.'];
  const found = [];
  for (const name of names.filter((name) => !name.startsWith('.'))) {
    const inside = await namesIn(join(root, name)).catch(() => []);
    if (skillFileAmong(inside)) found.push(name);
  }
  return found;
}

/** The same, where exactly one skill is expected. The message calls `root` `what`. */
export async function findSkillFolder(root: string, what: string): Promise<string> {
  const [first, ...others] = await findSkillFolders(root);
  if (first !== undefined && others.length === 0) return first;
  throw new WorkspaceError(
    'invalid_input',
    first === undefined
      ? `There is no ${SKILL_FILE} at the root of ${what}, or one level down. A skill needs one.`
      : `There are ${others.length + 1} skills in ${what}, such as ${first} and ${String(others[0])}. Add one at a time.`,
  );
}
