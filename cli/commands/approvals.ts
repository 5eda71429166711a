import type { Command } from 'commander';
import { withWorkspace, type ConnectionFlags } from '../connect.js';
import { note, printList, type JsonFlag } from '../print.js';

interface AnswerFlags extends ConnectionFlags {
  by?: string;
  reason?: string;
  rule?: string;
}

export function approvals(program: Command): void {
  program
    .command('approvals <id>')
    .description('list the calls that wait for approval')
    .option('--json', 'print JSON')
    .action(async (id: string, flags: ConnectionFlags & JsonFlag) => {
      printList(await withWorkspace(id, flags, (workspace) => workspace.listApprovals()), flags, {
        CALL: (approval) => approval.callId,
        TOOL: (approval) => approval.tool,
        REASON: (approval) => approval.reason,
        INPUT: (approval) => JSON.stringify(approval.input),
      });
    });

  for (const [verb, behavior, done] of [
    ['approve', 'allow', 'approved'],
    ['deny', 'deny', 'denied'],
  ] as const) {
    program
      .command(`${verb} <id> <call-id>`)
      .description(`${verb} a call that waits for approval`)
      .option('--by <name>', 'who decides (default: this user and host)')
      .option('--reason <text>', 'why')
      .option('--rule <pattern>', `also ${behavior} this tool's calls that match, from now on`)
      .action((id: string, callId: string, { by, reason, rule: pattern, ...flags }: AnswerFlags) =>
        withWorkspace(id, flags, async (workspace) => {
          const waiting = pattern === undefined ? [] : await workspace.listApprovals();
          const tool = waiting.find((approval) => approval.callId === callId)?.tool;
          const rule =
            tool === undefined
              ? undefined
              : { tool, pattern: pattern === '*' ? undefined : pattern, behavior };
          await workspace[verb](callId, { by, reason, rule });
          note(`Call "${callId}" is ${done}.`);
        }),
      );
  }
}
