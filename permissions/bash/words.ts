import { posix } from 'node:path';
import type { CommandArgument, WordPart } from '#unbash';

/** A word of a command, after quotes are removed. */
export interface Word {
  text: string;
  /** `home` starts with `~`, and may hold globs. `unknown` may become any number of any words. */
  kind: 'literal' | 'glob' | 'home' | 'unknown';
}

export function literal(text: string): Word {
  return { text, kind: 'literal' };
}

export function wordOf(node: CommandArgument): Word {
  if (node.type === 'Assignment') {
    const isPlain = node.value.type === 'Word' && !node.index && isLiteral(wordOf(node.value));
    if (!isPlain) return { text: node.text, kind: 'unknown' };
    return literal(`${node.name}${node.append ? '+' : ''}=${node.value.value}`);
  }
  const { value: text, parts = [] } = node;
  if (!parts.every((part) => part.type === 'Glob' || isConstant(part))) return { text, kind: 'unknown' };
  if (parts.some((part) => part.type === 'Glob' && part.parts?.some((inner) => !isConstant(inner)))) {
    return { text, kind: 'unknown' };
  }
  if (node.text.replaceAll('\\\n', '').startsWith('~')) {
    return { text, kind: /^~(\/|$)/.test(node.text) ? 'home' : 'unknown' };
  }
  return { text, kind: parts.some((part) => part.type === 'Glob') ? 'glob' : 'literal' };
}

function isConstant(part: WordPart): boolean {
  if (part.type === 'DoubleQuoted') return part.parts.every(isConstant);
  return part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted';
}

export function isLiteral(word: Word): boolean {
  return word.kind === 'literal';
}

export function isOption({ text }: Word): boolean {
  return text.length > 1 && text.startsWith('-');
}

/** A file named `-delete` makes `*` an option. */
export function mayHideOption({ kind, text }: Word): boolean {
  return kind === 'unknown' || (kind === 'glob' && /^[-*?[]/.test(text));
}

/** Whether one of these options is given: alone, among other letters, or cut short as getopt allows. */
export function hasOption(args: Word[], letters: string, ...longNames: string[]): boolean {
  return args.filter(isOption).some(({ text }) => {
    if (!text.startsWith('--')) return Array.from(letters).some((letter) => text.includes(letter));
    const [name = ''] = text.slice(2).split('=', 1);
    return name !== '' && longNames.some((longName) => longName.startsWith(name));
  });
}

export function textOf(words: Word[]): string {
  return words.map(({ text }) => text).join(' ');
}

/** The program that a name may stand for. For finding fault: macOS runs git for `GIT`. */
export function likelyProgram(name: Word | undefined): string {
  return posix.basename(name?.text ?? '').toLowerCase();
}

/** The program that a name does stand for. For allowing: `/usr/bin/ls` is `ls`, and `./ls` is not. */
export function trustedProgram(name: Word | undefined): string {
  return name?.text.replace(/^(\/usr(\/local)?)?\/bin\/(?=[^/]+$)/, '') ?? '';
}
