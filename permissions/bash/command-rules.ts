import { posix } from 'node:path';
import { strongest, type Match } from '../assessment.js';
import { ANYTHING, overlap, shellGlob, type Piece, type Wildcard } from '../wildcard.js';
import type { Command } from './command-line.js';
import { isLiteral, isOption, likelyProgram, literal, textOf, trustedProgram, type Word } from './words.js';

/** Stands between words, so that a quoted space cannot pass for one. Neither a rule nor a command can hold it. */
const GAP = '\0';

/** The words of a rule, in which `*` is still a wildcard, and `\*` and `\\` are still escaped. */
function split(pattern: string): { words: string[]; isOpen: boolean } {
  const body = pattern.trim().replace(/(:|\s)\*$/, '');
  const words = (body.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) =>
    word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'),
  );
  return { words, isOpen: body !== pattern.trim() };
}

function compile(text: string): Piece[] {
  return (text.match(/\\[*\\]|./gsu) ?? []).map((token) =>
    token === '*' ? ANYTHING : token.replace(/^\\(?=.)/, ''),
  );
}

/** Makes the test for an allow rule. It is narrow: the command must be spelled as the rule is. */
export function commandAllowance(pattern: string): (command: Command) => boolean {
  const { words: wanted, isOpen } = split(pattern);
  const whole = compile([trustedProgram(literal(wanted[0] ?? '')), ...wanted.slice(1)].join(GAP));
  const forms = isOpen ? [whole, [...whole, GAP, ANYTHING]] : [whole];
  const fits = ([name, ...args]: Word[]) => {
    const text = [trustedProgram(name), ...args.map((arg) => arg.text)].join(GAP);
    return forms.some((form) => overlap(form, text));
  };
  return ({ words, lead, changed }) => {
    if (pattern.trim() === '*' || (!changed && fits(words))) return true;
    // A rule for `timeout` alone says nothing about the command that it runs.
    const reachesCommand = wanted.length > lead.length || words.length === 0;
    return lead.length > 0 && reachesCommand && fits([...lead, ...words]);
  };
}

/** Makes the test for a deny or ask rule. It is wide: any spelling of the command counts. */
export function commandRestriction(pattern: string): (words: Word[]) => Match {
  const { words: wanted, isOpen } = split(pattern);
  const whole = compile(wanted.join(' '));
  const isPlain = !isOpen && !whole.includes(ANYTHING);
  const forms = isPlain
    ? [[ANYTHING, ...whole, ANYTHING]]
    : [whole, ...(isOpen ? [[...whole, ' ', ANYTHING]] : [])];

  const [program = literal(''), ...rest] = wanted.map(literal);
  const name = compile(posix.basename(program.text).toLowerCase());
  const options = rest.filter(isOption);
  const operands = rest.filter((word) => !isOption(word)).map(({ text }) => compile(text));

  return (words) => {
    const text = textOf(words);
    if (forms.some((form) => overlap(form, text))) return 'yes';
    const [first, ...args] = words;
    if (whole[0] === ANYTHING) return words.every(isLiteral) ? 'no' : 'maybe';
    if (first?.kind === 'unknown') return 'maybe';
    // `./scripts/*` is about a directory, not about every program.
    if (name[0] === ANYTHING || !overlap(name, likelyProgram(first))) return 'no';

    const given = new Set(args.filter(isOption).flatMap(optionNames));
    const matches = [
      startsWithOperands(args, operands),
      ...options.map((option): Match => {
        const has = (needed: string) => [...given].some((present) => overlap(compile(needed), present));
        // A longer one is a word, as in `find -delete`.
        const needed = /^-[a-zA-Z]{1,3}$/.test(option.text) ? lettersOf(option) : [option.text];
        if (needed.map(canonical).every(has)) return 'yes';
        return args.some((arg) => couldBe(arg, compile(option.text))) ? 'maybe' : 'no';
      }),
    ];
    return matches.includes('no') ? 'no' : matches.includes('maybe') ? 'maybe' : 'yes';
  };
}

const synonyms = new Map([
  ['--force', '-f'],
  ['--recursive', '-r'],
  ['-R', '-r'],
]);

function canonical(option: string): string {
  return synonyms.get(option) ?? option;
}

function lettersOf({ text }: Word): string[] {
  return /^-[a-zA-Z]+$/.test(text) ? Array.from(text.slice(1), (letter) => `-${letter}`) : [];
}

function optionNames(option: Word): string[] {
  return [option.text, option.text.replace(/=.*/s, ''), ...lettersOf(option)].map(canonical);
}

function couldBe(word: Word, wanted: Wildcard): boolean {
  return word.kind === 'unknown' || (word.kind === 'glob' && overlap(wanted, shellGlob(word.text)));
}

/** Options are passed over, and so is the word after one, which may be its value: `git -C dir push`. */
function startsWithOperands(args: Word[], operands: Wildcard[]): Match {
  let found = 0;
  let otherwise: Match = 'no';
  for (const [index, arg] of args.entries()) {
    const wanted = operands[found];
    if (wanted === undefined) break;
    const previous = args[index - 1];
    if (!isOption(arg) && overlap(wanted, arg.text)) found++;
    else if (couldBe(arg, wanted)) otherwise = 'maybe';
    else if (!isOption(arg) && !(previous && isOption(previous))) return otherwise;
  }
  return strongest([found === operands.length ? 'yes' : 'no', otherwise]);
}

/** A deny or ask rule with an operator in it, such as `curl * | sh`, is about the text of the line. */
export function restrictsText(pattern: string, source: string): boolean {
  if (!/[|&;<>]/.test(pattern)) return false;
  const squeeze = (text: string) => text.replace(/\s+/g, ' ').replace(/ ?([|&;<>]) ?/g, '$1');
  return overlap(compile(`*${squeeze(pattern.trim().replace(/(:|\s)\*$/, ''))}*`), squeeze(source));
}
