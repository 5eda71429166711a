import { randomUUID } from 'node:crypto';
import { messageOf, WorkspaceError } from '../../protocol/errors.js';
import { ROOT } from './container-options.js';
import { Container } from './container.js';
import type { BaseContents } from './dockerfile.js';
import type { Engine } from './engine.js';
import { outputOf, run } from './exec.js';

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
  const name = `dws-probe-${randomUUID()}`;
  const container = new Container(engine, name, signal);
  let output: string;
  try {
    await container.create({
      Image: base.id,
      Entrypoint: ['/bin/sh', '-c', LOOK_AROUND],
      User: ROOT,
      WorkingDir: '/',
      Healthcheck: { Test: ['NONE'] },
      // The engine removes it even if this worker dies while it runs.
      HostConfig: {
        AutoRemove: true,
        NetworkMode: 'none',
        CapDrop: ['ALL'],
        SecurityOpt: ['no-new-privileges'],
      },
    });
    output = await container.call(async (api, abortSignal) => outputOf(await run(api, abortSignal)));
  } catch (error) {
    if (!messageOf(error).includes('/bin/sh')) throw error;
    output = messageOf(error);
  } finally {
    await new Container(engine, name, AbortSignal.timeout(5000)).remove().catch(() => undefined);
  }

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
