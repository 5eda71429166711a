import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';

export const skillText = (name, description = `About ${name}`, body = `Do ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\n${body}\n`;

/** Writes files under `root`, and returns it. Those named `.sh` are executable. */
export function writeTree(root, files) {
  mkdirSync(root, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    writeFileSync(path.join(root, name), content, { mode: name.endsWith('.sh') ? 0o755 : 0o644 });
  }
  return root;
}

/** A workdir that AgentScope wrote, and the values that it wrote it from. */
export const AGENTSCOPE = path.join(__dirname, '../fixtures/agentscope-2.0.4');
