import * as z from 'zod';
import { plainText } from './fields.js';
import { limits } from './limits.js';

const bash = {
  description: [
    'Runs a shell command in the workdir, with bash where the sandbox has it and sh otherwise.',
    'Each call gets a fresh shell, so cd and variables do not carry over. There is no terminal and no input.',
    'Standard output and standard error come back together, in order, with the exit code if it is not zero.',
    `Output over ${limits.resultChars} characters keeps its start and end, and names a file with the rest.`,
    'A process started with & keeps running after the call: redirect its output to a file to read it later.',
    'To read, search or change files, prefer Read, Grep, Glob, Edit and Write.',
  ].join(' '),
  readOnly: false,
  input: z.strictObject({
    command: plainText.describe('The command line, or a script of several lines.'),
    description: z.string().optional().describe('What the command does, in a few words.'),
    timeout: z
      .int()
      .min(0)
      .optional()
      .describe(
        'Milliseconds after which the command and all that it started are killed. ' +
          'The default is 120000. 0 means as long as the workspace allows.',
      ),
  }),
};

/** The built-in tools. Their names and parameters are AgentScope's, since models know them. */
export const tools = { Bash: bash };

export type ToolName = keyof typeof tools;
export type ToolInput<Name extends ToolName> = z.output<(typeof tools)[Name]['input']>;
