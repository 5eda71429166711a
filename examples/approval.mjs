// A call that waits for a person. Kill this program at its question and start it again: the same call still waits.
//
//   dws dev
//   node examples/approval.mjs
import { createInterface } from 'node:readline/promises';
import { Workspaces } from 'durable-workspace';

const workspaces = await Workspaces.connect();
const workspace = await workspaces.initialize('approval-example', {
  backend: { type: 'local' },
  permissions: { mode: 'accept_edits', rules: [{ tool: 'Bash', pattern: 'rm:*', behavior: 'ask' }] },
});
await workspace.writeFile('old.log', 'Nothing of value.\n', { callId: 'write' });

async function onApproval({ input }) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question(`Allow "${input.command}"? [y/N] `);
  terminal.close();
  return answer.trim().toLowerCase() === 'y';
}

const result = await workspace.callTool(
  'Bash',
  { command: 'rm -v old.log' },
  { callId: 'clean', onApproval },
);
console.log(`${result.state}: ${result.text}`);

await workspace.destroy();
await workspaces.disconnect();
