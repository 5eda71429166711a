import { hasOption, isLiteral, isOption, mayHideOption, type Word } from './words.js';

const printing = /^\d+(,\d+)?p$/;
const substitution = /^s([/|#])(?:(?:(?!\1)[^\\\n{}]|\\[^\n{}])*\1){2}[gp\d]*$/;

/** `isSimple`: it only prints lines or substitutes. Other scripts can write any file and run commands. */
export function readSed(args: Word[]): { files: Word[]; inPlace: boolean; isSimple: boolean } {
  const options = args.filter(isOption);
  const isScript = (index: number) => /^-[nE]*e$/.test(args[index - 1]?.text ?? '');
  const scripts = args.filter((_, index) => isScript(index));
  const files = args.filter((arg, index) => !isOption(arg) && !isScript(index));
  if (scripts.length === 0) scripts.push(...files.splice(0, 1));

  const isQuiet = hasOption(options, 'n');
  const isSimple =
    !args.some(mayHideOption) &&
    // What follows `-i` in its word is the name of a backup file.
    options.every(({ text }) => /^-[nE]*[ei]?$/.test(text)) &&
    scripts.every(
      (script) =>
        isLiteral(script) && (substitution.test(script.text) || (isQuiet && printing.test(script.text))),
    );
  return { files, inPlace: hasOption(options, 'i', 'in-place'), isSimple };
}
