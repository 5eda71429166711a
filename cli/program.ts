import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { commands } from './commands/index.js';
import { addConnectionFlags } from './connect.js';

export function createProgram(): Command {
  const manifest = readFileSync(require.resolve('durable-workspace/package.json'), 'utf8');
  const { version, description } = JSON.parse(manifest) as { version: string; description: string };
  // Commands inherit these settings, so they come first.
  const program = new Command('dws')
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'dws:')) })
    .exitOverride();
  for (const register of commands) register(program);
  leavesOf(program).forEach(addConnectionFlags);
  return program;
}

function leavesOf(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];
}
