import { Option, type Command } from 'commander';
import { backendTypes, type BackendType } from '../../protocol/backend-specs.js';
import { workspaceStates, type WorkspaceState } from '../../protocol/status.js';
import { withWorkspaces, type ConnectionFlags } from '../connect.js';
import { printList, type JsonFlag } from '../print.js';

interface Flags extends ConnectionFlags, JsonFlag {
  state?: WorkspaceState;
  backend?: BackendType;
  host?: string;
}

export function ls(program: Command): void {
  program
    .command('ls')
    .description('list the workspaces')
    .addOption(new Option('--state <state>', 'only those in this state').choices(workspaceStates))
    .addOption(new Option('--backend <type>', 'only those on this backend').choices(backendTypes))
    .option('--host <id>', 'only those on this host')
    .option('--json', 'print JSON')
    .action(async (flags: Flags) => {
      const { state, backend, host } = flags;
      const found = await withWorkspaces(flags, (workspaces) => workspaces.list({ state, backend, host }));
      printList(found, flags, {
        ID: (workspace) => workspace.id,
        STATE: (workspace) => workspace.state,
        BACKEND: (workspace) => workspace.backend,
        HOST: (workspace) => workspace.host,
      });
    });
}
