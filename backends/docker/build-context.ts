import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { Readable } from 'node:stream';
import { Header } from 'tar';

const BLOCK_BYTES = 512;
/** Docker's names for the architectures where `@vscode/ripgrep` is linked statically, and npm's. */
const ARCHITECTURES: Partial<Record<string, string>> = { amd64: 'x64', arm64: 'arm64' };

/** A ripgrep that runs on any Linux of that architecture. npm installs one only on such a machine. */
export async function staticRipgrep(architecture: string): Promise<Buffer | undefined> {
  const cpu = ARCHITECTURES[architecture];
  if (!cpu) return undefined;
  try {
    const { resolve } = createRequire(require.resolve('@vscode/ripgrep'));
    return await readFile(resolve(`@vscode/ripgrep-linux-${cpu}/bin/rg`));
  } catch {
    return undefined;
  }
}

/** The tar archive that a build reads. */
export function buildContext(dockerfile: string, ripgrep: Buffer | undefined): Readable {
  return Readable.from([
    entry('Dockerfile', Buffer.from(dockerfile)),
    ...(ripgrep ? [entry('rg', ripgrep)] : []),
    Buffer.alloc(2 * BLOCK_BYTES),
  ]);
}

function entry(path: string, content: Buffer): Buffer {
  const blocks = Buffer.alloc((1 + Math.ceil(content.length / BLOCK_BYTES)) * BLOCK_BYTES);
  new Header({ path, type: 'File', mode: 0o755, size: content.length, mtime: new Date(0) }).encode(blocks);
  content.copy(blocks, BLOCK_BYTES);
  return blocks;
}
