import { randomUUID } from 'node:crypto';
import type Docker from 'dockerode';
import { ROOT } from './container-options.js';
import { Container } from './container.js';
import type { Engine } from './engine.js';
import { outputOf, run } from './exec.js';

/** Runs a shell script as root in a container of its own, and gives the end of its output. */
export async function runScript(
  engine: Engine,
  { image, script, grants }: { image: string; script: string; grants?: Docker.HostConfig },
  signal: AbortSignal,
): Promise<string> {
  const name = `dws-script-${randomUUID()}`;
  const container = new Container(engine, name, signal);
  try {
    await container.create({
      Image: image,
      Entrypoint: ['/bin/sh', '-c', script],
      User: ROOT,
      WorkingDir: '/',
      Healthcheck: { Test: ['NONE'] },
      HostConfig: {
        // The engine removes it even if this worker dies while it runs.
        AutoRemove: true,
        NetworkMode: 'none',
        CapDrop: ['ALL'],
        SecurityOpt: ['no-new-privileges'],
        ...grants,
      },
    });
    return await container.call(async (api, abortSignal) => outputOf(await run(api, abortSignal)));
  } finally {
    await new Container(engine, name, AbortSignal.timeout(5000)).remove().catch(() => undefined);
  }
}
