import path from 'node:path';
import { build } from 'esbuild';

export const TEST_SERVER = path.join(__dirname, 'mcp-server.cjs');

export const officialServer = (name) =>
  path.join(__dirname, '../../node_modules/@modelcontextprotocol', `server-${name}`, 'dist/index.js');

/** An official server as one file, for a sandbox that has no network. */
export async function bundleServer(name) {
  const { outputFiles } = await build({
    entryPoints: [officialServer(name)],
    banner: {
      js: "import { createRequire as __require } from 'node:module'; const require = __require(import.meta.url);",
    },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    target: 'node18',
    write: false,
  });
  return outputFiles[0].text;
}

/** A command that prints `gone` unless the process is alive. A zombie is not. */
export const fateOf = (pid) => `ps -o state= -p ${pid} | grep -q '[^Z ]' && echo alive || echo gone`;
