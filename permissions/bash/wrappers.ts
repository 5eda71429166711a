import { isLiteral, isOption, likelyProgram, textOf, type Word } from './words.js';

/** What a command hands on to be run. */
export type Handover =
  /** Nothing but this command, which starts `skipped` words in. `changed`: as another user, say. */
  | { type: 'command'; words: Word[]; skipped: number; changed: boolean }
  /** Nothing but this script. */
  | { type: 'script'; source: string }
  /** These commands, in any directory, besides its own work. */
  | { type: 'commands'; commands: Word[][] }
  /** A command that is somewhere among its arguments, or on its standard input. */
  | { type: 'arguments' | 'input' }
  /** Something that cannot be made out. */
  | { type: 'unclear' };

interface Syntax {
  /** Options that are whole in one word. */
  flags?: RegExp;
  /** Options that take the next word. */
  valued?: RegExp;
  /** Operands before the command. */
  operands?: number;
  changed?: boolean;
}

const prefixes = new Map<string, Syntax>(
  Object.entries({
    builtin: {},
    busybox: { changed: true },
    command: { flags: /^-p$/ },
    doas: { flags: /^-n$/, valued: /^-u$/, changed: true },
    env: { flags: /^(-[iv0]*|-u.+|--ignore-environment|--unset=.+)$/, valued: /^(-u|--unset)$/ },
    exec: { flags: /^-[cl]+$/ },
    nice: { flags: /^(-n?-?\d+|--adjustment=.+)$/, valued: /^-n$/ },
    nohup: {},
    setsid: { flags: /^-[cfw]+$/ },
    stdbuf: { flags: /^-[ioe].+$/, valued: /^-[ioe]$/ },
    sudo: { flags: /^(-[EHnSk]+|--(user|group)=.+)$/, valued: /^(-[ug]|--user|--group)$/, changed: true },
    time: { flags: /^-[pv]$/ },
    timeout: {
      flags: /^(-v|-[sk].+|--(foreground|preserve-status|(signal|kill-after)=.+))$/,
      valued: /^-[sk]$/,
      operands: 1,
    },
    xargs: { flags: /^(-[0rtx]+|-[nPLdI].+|--null|--no-run-if-empty)$/, valued: /^-[nPLdI]$/ },
  }),
);

const shells = new Set(['sh', 'bash', 'dash', 'ash']);

const launchers = new Set(
  `bunx chroot chrt fakeroot flock ionice ltrace npx nsenter parallel runuser script ssh strace su taskset
   trap unshare uvx watch xvfb-run`.split(/\s+/),
);
const runners = /^(uv|poetry|pipenv|pdm|conda) run$|^(npm|pnpm|yarn|bundle) exec$/;

export function handoverOf(words: Word[]): Handover | undefined {
  const program = likelyProgram(words[0]);
  const args = words.slice(1);
  const syntax = prefixes.get(program);
  if (program === 'command' && /^-[vV]$/.test(args[0]?.text ?? '')) return undefined;
  if (syntax) return afterPrefix(program, args, syntax);
  if (shells.has(program)) return shellScript(args);
  if (/^(zsh|ksh|fish)$/.test(program))
    return args.some(isOption) ? { type: 'unclear' } : scriptFile(args[0]);
  if (launchers.has(program) || runners.test(`${program} ${args[0]?.text ?? ''}`)) {
    return { type: 'arguments' };
  }
  switch (program) {
    case 'eval':
      if (!args.every(isLiteral) || args.slice(0, 1).some(isOption)) return { type: 'unclear' };
      return { type: 'script', source: textOf(args) };
    case 'source':
    case '.':
      return scriptFile(args[0]);
    case 'find':
      return { type: 'commands', commands: findCommands(args) };
    // These give a command another name.
    case 'alias':
    case 'hash':
      return args.length > 0 ? { type: 'unclear' } : undefined;
    case 'git':
      return args.some(({ text }) => /^(--config-env=)?alias\./i.test(text))
        ? { type: 'unclear' }
        : undefined;
    default:
      return undefined;
  }
}

function afterPrefix(program: string, args: Word[], syntax: Syntax): Handover | undefined {
  let at = 0;
  let placeholder: string | undefined;
  for (let arg = args[0]; arg?.text.startsWith('-'); arg = args[at]) {
    if (arg.text.startsWith('-I')) placeholder = arg.text.slice(2) || args[at + 1]?.text;
    at += syntax.valued?.test(arg.text) ? 2 : 1;
    if (arg.text === '--') break;
    if (!syntax.valued?.test(arg.text) && !syntax.flags?.test(arg.text)) return { type: 'unclear' };
  }
  at += syntax.operands ?? 0;
  if (!args.slice(0, at).every(isLiteral)) return { type: 'unclear' };
  if (at >= args.length) return undefined;

  let words = args.slice(at);
  if (program === 'xargs') {
    words = [...withPlaceholder(words, placeholder), { text: '…', kind: 'unknown' }];
  }
  return { type: 'command', words, skipped: at + 1, changed: syntax.changed ?? false };
}

function shellScript(args: Word[]): Handover | undefined {
  let letters = '';
  let at = 0;
  for (let arg = args[0]; arg && /^[-+]/.test(arg.text); arg = args[++at]) {
    if (arg.text === '--version') return undefined;
    if (!isLiteral(arg) || !/^-[celsuvx]*o?$/.test(arg.text)) return { type: 'unclear' };
    if (arg.text.endsWith('o') && args[++at]?.text !== 'pipefail') return { type: 'unclear' };
    letters += arg.text;
  }
  const operand = args[at];
  if (!letters.includes('c')) return letters.includes('s') ? { type: 'input' } : scriptFile(operand);
  return operand && isLiteral(operand) ? { type: 'script', source: operand.text } : { type: 'unclear' };
}

/** A script in a file is a program like any other: it is judged by its name. */
function scriptFile(file: Word | undefined): Handover | undefined {
  if (!file || /(^|\/)(dev|proc)\//.test(file.text)) return { type: 'input' };
  return file.kind === 'unknown' || isOption(file) ? { type: 'unclear' } : undefined;
}

function findCommands(args: Word[]): Word[][] {
  const commands: Word[][] = [];
  let current: Word[] | undefined;
  for (const arg of args) {
    if (!current) {
      if (/^-(exec|ok)(dir)?$/.test(arg.text)) commands.push((current = []));
    } else if (arg.text === ';' || (arg.text === '+' && current.at(-1)?.text === '{}')) {
      current = undefined;
    } else {
      current.push(arg);
    }
  }
  return commands.map((words) => withPlaceholder(words, '{}'));
}

function withPlaceholder(words: Word[], marker: string | undefined): Word[] {
  return words.map((word) => (marker && word.text.includes(marker) ? { ...word, kind: 'unknown' } : word));
}
