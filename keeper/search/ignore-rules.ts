import { randomUUID } from 'node:crypto';
import { lstat, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { escapeGlob } from './glob-pattern.js';

/** In ripgrep's order: a later one overrides an earlier. */
const IGNORE_FILES = ['.gitignore', '.ignore', '.rgignore'];
const MAX_FILE_BYTES = 1024 * 1024;

/**
 * ripgrep reads the ignore files of all directories above the one it searches, or of none. Only those from
 * `root` down should count, since what lies above differs between backends. This gathers them in one
 * temporary file, and gives `task` the arguments that name it to a ripgrep that runs in `root`.
 * The searched directory's own are included, because ripgrep 13 would drop them inside a nested repository.
 */
export async function withInheritedIgnores<T>(
  stateDir: string,
  root: string,
  subdirectory: string,
  task: (args: string[]) => Promise<T>,
): Promise<T> {
  const names = subdirectory.split('/').filter((name) => name !== '');
  const directories = ['', ...names.map((_, depth) => names.slice(0, depth + 1).join('/'))];
  const rules = await Promise.all(
    IGNORE_FILES.flatMap((file) => directories.map((directory) => rulesOf(root, directory, file))),
  );
  const text = rules.flat().join('\n');
  if (text === '') return task([]);

  const temporary = join(stateDir, `ignore-${randomUUID()}.tmp`);
  try {
    await writeFile(temporary, text);
    return await task([`--ignore-file=${temporary}`]);
  } finally {
    await rm(temporary, { force: true });
  }
}

/** The rules of one ignore file, rewritten to mean the same from `root`. */
async function rulesOf(root: string, directory: string, file: string): Promise<string[]> {
  const path = join(root, directory, file);
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return [];
  const text = await readFile(path, 'utf8').catch(() => '');
  const prefix = join('/', escapeGlob(directory), '/');
  return text
    .replace(/^\uFEFF/, '')
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '' && !line.startsWith('#'))
    .map((line) => {
      const negation = line.startsWith('!') ? '!' : '';
      const rule = line.slice(negation.length);
      return negation + prefix + (isAnchored(rule) ? rule.replace(/^\//, '') : `**/${rule}`);
    });
}

/** A rule with a slash before its end matches from its own directory. Any other matches at every depth. */
export function isAnchored(rule: string): boolean {
  return rule.trimEnd().slice(0, -1).includes('/');
}
