import { quote } from './assessment.js';
import type { Locator, Place } from './locator.js';
import { overlap, shellGlob } from './wildcard.js';

const directories = ['.git', '.vscode', '.idea', '.ssh'];
const files = [
  ...['.mcp', '.gitconfig', '.gitmodules', '.netrc', '.npmrc', '.pypirc'],
  ...['.bashrc', '.bash_profile', '.zshrc', '.zprofile', '.profile'],
  ...['.envrc', '.env', '.env.local', '.env.staging'],
  ...['development', 'test', 'production'].flatMap((stage) => [`.env.${stage}`, `.env.${stage}.local`]),
];

/** Says so if a place holds secrets, or settings that make other programs run code, or may do. */
export function dangerOf(place: Place, locator: Locator): string | undefined {
  if (place.kind === 'unknown') return `Where ${quote(place.shown)} leads cannot be checked in advance`;
  const isDangerous = (path: string) => {
    const names = locator.shorten(path).toLowerCase().split('/');
    return names.some((name, index) => {
      // No wildcard of the shell matches a leading dot.
      if (!name.startsWith('.')) return false;
      const shape = place.kind === 'glob' ? shellGlob(name) : name;
      const candidates = index === names.length - 1 ? [...directories, ...files] : directories;
      return candidates.some((candidate) => overlap(candidate, shape));
    });
  };
  return place.spellings.some(isDangerous) ? `${quote(place.shown)} is a sensitive path` : undefined;
}
