import type { Command } from 'commander';
import type { TaskOptions } from '../client/index.js';
import { positiveInteger } from './flags.js';

const NAMES = [
  'model',
  'baseUrl',
  'systemPrompt',
  'maxSteps',
  'maxTokens',
  'maxOutputTokens',
  'contextTokens',
  'maxModelRetries',
] as const;

/** Each flag is named as its option is. */
export type AgentFlags = Partial<Pick<TaskOptions, (typeof NAMES)[number]>>;

export function addAgentFlags(command: Command): Command {
  return command
    .option('--model <provider:name>', 'such as dashscope:qwen-plus, openai:NAME or anthropic:NAME')
    .option('--base-url <url>', 'an OpenAI-compatible endpoint; --model is then only the name')
    .option('--system-prompt <text>', "comes before the workspace's instructions")
    .option('--max-steps <count>', 'fail an agent after this many answers (default: 100)', positiveInteger)
    .option('--max-tokens <count>', 'fail an agent after this many tokens in all', positiveInteger)
    .option('--max-output-tokens <count>', 'the most for one answer', positiveInteger)
    .option('--context-tokens <count>', "the size of the model's context (default: 128000)", positiveInteger)
    .option(
      '--max-model-retries <count>',
      'how often to ask a model again that is down (default: 100)',
      (text) => (text === '0' ? 0 : positiveInteger(text)),
    );
}

export function agentFromFlags(flags: AgentFlags): AgentFlags {
  return Object.fromEntries(NAMES.map((name) => [name, flags[name]]));
}
