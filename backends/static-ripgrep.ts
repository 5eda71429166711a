import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

/** Docker's and `uname`'s names for the architectures where `@vscode/ripgrep` is linked statically, and npm's. */
const ARCHITECTURES: Partial<Record<string, string>> = {
  amd64: 'x64',
  x86_64: 'x64',
  arm64: 'arm64',
  aarch64: 'arm64',
};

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
