import { constants, createReadStream } from 'node:fs';
import { access, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import type * as z from 'zod';
import { WorkspaceError } from '../protocol/errors.js';
import { limits } from '../protocol/limits.js';
import { cannot } from './errors.js';
import type { Measure } from './member.js';
import { directoryMembers, fileMember, measureDirectory, toTar } from './pack.js';
import { checkTotals } from './quota.js';
import {
  findSkillFolder,
  isFolder,
  namesIn,
  SEED_MANIFEST,
  type seedManifest,
  SKILL_FILE,
  skillFileAmong,
} from './skill-folders.js';
import type { WalkOptions } from './walk.js';

interface Options {
  /**
   * A skill must work in a sandbox that cannot see this host, so links are replaced by what they point to. A worker
   * passes this to keep them inside its allowed directories: it gets each path before it is read, and may reject.
   */
  checkPath?: (path: string) => Promise<unknown>;
}

/** A skill's directory or archive, known to be readable and within the limits. */
interface Source extends Measure {
  path: string;
  isArchive: boolean;
}

const ARCHIVE = /\.(zip|skill|tar|tgz|tar\.gz)$/i;

/** The attachment of `addSkill`, from a directory or an archive. `bytes` is the size of its files. */
export async function packSkill(
  path: string,
  options: Options = {},
): Promise<{ stream: Readable; bytes: number }> {
  await options.checkPath?.(path);
  const folder = (await isFolder(path)) ? await findSkillFolder(path, path) : '.';
  const source = await inspect(join(path, folder), options);
  const stream = source.isArchive
    ? createReadStream(path)
    : toTar(directoryMembers(source.path, folder === '.' ? '' : `${folder}/`, walkOptions(options)));
  return { stream, bytes: source.bytes };
}

/**
 * The attachment of `prepare`. Each path is a skill, an archive, or a folder of those. The same files give the
 * same bytes. A path that is missing or not allowed is an error; any other problem is passed on as a reason to skip.
 */
export async function packSkills(paths: string[], options: Options = {}): Promise<Readable> {
  const found: (Source | { path: string; skipped: string })[] = [];
  for (const given of paths) {
    await options.checkPath?.(given);
    for (const path of await candidatesAt(given)) {
      found.push(
        await inspect(path, options).catch((error: unknown) => {
          if (error instanceof WorkspaceError) return { path, skipped: error.message };
          throw error;
        }),
      );
    }
  }
  const sum = (key: keyof Measure) => found.reduce((all, one) => all + ('skipped' in one ? 0 : one[key]), 0);
  // The manifest is an entry too, and so is each skill's own folder.
  const entries = sum('entries') + found.length + 1;
  checkSize('skillPaths', { files: sum('files'), bytes: sum('bytes'), entries });

  const manifest: z.infer<typeof seedManifest> = {
    version: 1,
    entries: found.map((one) => ({ source: one.path, skipped: 'skipped' in one ? one.skipped : undefined })),
  };
  async function* members(): AsyncGenerator<Buffer> {
    yield* fileMember(SEED_MANIFEST, Buffer.from(JSON.stringify(manifest)));
    for (const [index, one] of found.entries()) {
      if ('skipped' in one) continue;
      if (one.isArchive) yield* fileMember(String(index), { path: one.path, size: one.bytes });
      else yield* directoryMembers(one.path, `${index}/`, walkOptions(options));
    }
  }
  return toTar(members());
}

async function candidatesAt(path: string): Promise<string[]> {
  if (!(await stat(path).catch(cannot('read', path))).isDirectory()) return [path];
  const names = await namesIn(path);
  if (skillFileAmong(names)) return [path];
  const candidates = [];
  for (const name of names.filter((name) => !name.startsWith('.'))) {
    // What cannot be looked at, such as a dangling link, may be meant as a skill, and so deserves a reason.
    const stats = await stat(join(path, name)).catch(() => undefined);
    if (!stats || stats.isDirectory() || ARCHIVE.test(name)) candidates.push(join(path, name));
  }
  return candidates.length > 0 ? candidates : [path];
}

async function inspect(path: string, options: Options): Promise<Source> {
  await options.checkPath?.(path);
  const stats = await stat(path).catch(cannot('read', path));
  const wrong = (message: string) => new WorkspaceError('invalid_input', message);
  if (stats.isDirectory()) {
    if (!skillFileAmong(await namesIn(path))) throw wrong(`It has no ${SKILL_FILE}.`);
    const totals = await measureDirectory(path, walkOptions(options));
    checkSize(path, totals);
    return { path, isArchive: false, ...totals };
  }
  if (!stats.isFile()) throw wrong(`${path} is neither a directory nor an archive.`);
  if (skillFileAmong([basename(path)])) throw wrong(`A skill is a whole folder. Give ${dirname(path)}.`);
  await access(path, constants.R_OK).catch(cannot('read', path));
  const totals = { files: 1, entries: 1, bytes: stats.size };
  checkSize(path, totals);
  return { path, isArchive: true, ...totals };
}

function checkSize(what: string, totals: Measure): void {
  checkTotals(what, totals, limits.skillBytes, limits.skillEntries);
}

function walkOptions({ checkPath }: Options): WalkOptions {
  return { followSymlinks: true, checkLink: checkPath, exclude: (path) => basename(path) === '.git' };
}
