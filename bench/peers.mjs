// Each peer starts a sandbox, and gives back `exec`, which resolves to a command's output, and `stop`.
import { randomUUID } from 'node:crypto';
import { LocalSandbox } from '@mastra/core/workspace';
import { DockerSandbox } from '@mastra/docker';
import { Manifest } from '@openai/agents-core/sandbox';
import { DockerSandboxClient, UnixLocalSandboxClient } from '@openai/agents-core/sandbox/local';
import { image } from './stack.mjs';

function checked({ exitCode, stdout, stderr }) {
  if (exitCode !== 0) throw new Error(`A peer's command exited with ${exitCode}: ${stderr}`);
  return stdout;
}

async function mastra(sandbox) {
  await sandbox.start();
  return { exec: (command) => sandbox.executeCommand(command).then(checked), stop: () => sandbox.destroy() };
}

async function openai(client) {
  const session = await client.create(new Manifest());
  return { exec: (cmd) => session.exec({ cmd, login: false }).then(checked), stop: () => session.close() };
}

const snapshot = { type: 'noop' };

export const dockerPeers = {
  mastra: () => mastra(new DockerSandbox({ id: `bench-${randomUUID()}`, image })),
  openai: () => openai(new DockerSandboxClient({ image, snapshot })),
};

export const localPeers = {
  mastra: (workingDirectory) => mastra(new LocalSandbox({ workingDirectory })),
  openai: () => openai(new UnixLocalSandboxClient({ snapshot })),
};

/** Runs `work` with `count` sandboxes of each peer, by peer. */
export async function withPeers(peers, count, work, ...args) {
  const started = {};
  try {
    for (const [name, start] of Object.entries(peers)) {
      started[name] = [];
      for (let n = 0; n < count; n++) started[name].push(await start(...args));
    }
    return await work(started);
  } finally {
    await Promise.allSettled(Object.values(started).flatMap((all) => all.map(({ stop }) => stop())));
  }
}

export const mapValues = (object, map) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));

/** The name and the figure of the peer that does best. */
export function best(figures, pick = Math.min) {
  const value = pick(...Object.values(figures));
  return [Object.keys(figures).find((name) => figures[name] === value), value];
}
