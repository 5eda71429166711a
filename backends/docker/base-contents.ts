import { messageOf, WorkspaceError } from '../../protocol/errors.js';
import type { BaseContents } from './dockerfile.js';
import type { Engine } from './engine.js';
import { runScript } from './run-script.js';

const LOOK_AROUND = `
echo "node $(node --version 2> /dev/null)"
rg --version > /dev/null 2>&1 && echo ripgrep
grep -qs ld-musl /proc/$$/maps && echo musl
[ -e /usr/lib/libstdc++.so.6 ] && echo libstdc++
echo end`;

/** Runs a base image for a moment, to see what it has. */
export async function readBaseContents(
  engine: Engine,
  base: { name: string; id: string },
  signal: AbortSignal,
): Promise<BaseContents> {
  const output = await runScript(engine, { image: base.id, script: LOOK_AROUND }, signal).catch(
    (error: unknown) => {
      // The engine names the program that it could not start.
      if (messageOf(error).includes('/bin/sh')) return messageOf(error);
      throw error;
    },
  );

  const lines = output.split('\n');
  if (!lines.includes('end')) {
    throw new WorkspaceError(
      'backend_failed',
      `The image ${base.name} cannot run /bin/sh. Set backend.baseImage to one that has a shell, and is built for the engine's architecture. ${output}`,
    );
  }
  return {
    nodeVersion: /^node v(\d+\.\d+\.\d+)/m.exec(output)?.[1],
    ripgrep: lines.includes('ripgrep'),
    musl: lines.includes('musl'),
    libstdcxx: lines.includes('libstdc++'),
  };
}
