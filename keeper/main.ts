// The program that runs in every sandbox. It is started once for each link, which arrives on its standard streams.
// The first to start becomes the keeper and outlives its link. Later ones pass their link on to it.
// With `listen`, links arrive on a port instead, and each start only prints the keeper's address.
import { writeFileSync } from 'node:fs';
import net from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../protocol/errors.js';
import { RELAY_ROLE, TERMINAL_ROLE, type KeeperOptions } from '../protocol/calls/keeper-options.js';
import { elect, winnersSocket } from '../common/election.js';
import { spareMemory } from './memory.js';

/** Gives the keeper a link that has arrived in its own process, in the way that those of other processes reach it. */
function passToSocket(input: Readable, output: Writable): void {
  const socket = net.connect(winnersSocket('.'));
  for (const stream of [input, output, socket]) stream.on('error', () => socket.destroy());
  socket.once('close', () => {
    input.destroy();
    output.end();
  });
  input.pipe(socket).pipe(output, { end: false });
}

async function main(options: KeeperOptions): Promise<void> {
  process.chdir(options.stateDir);
  // The worker that reads these may die at any time.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

  process.on('uncaughtExceptionMonitor', (error) => writeFileSync('last-crash.txt', String(error.stack)));

  const role = await elect();
  if ('winner' in role) {
    role.winner.on('error', () => process.exit(1)).on('close', () => process.exit(0));
    if (!options.listen) process.stdin.pipe(role.winner);
    role.winner.pipe(process.stdout);
    return;
  }

  if (options.listen) {
    const { listen } = await import('./port.js');
    const line = `${JSON.stringify(await listen(options))}\n`;
    role.accept((asker) => asker.on('error', () => undefined).end(line));
    process.stdout.write(line);
    return;
  }

  // Loaded only now, so that a process that merely passes bytes on stays small.
  const { serve } = await import('./server.js');
  role.accept(serve(options));
  passToSocket(process.stdin, process.stdout);
  if (options.sparePipes) {
    const { offerSparePipes } = await import('./spare-pipes.js');
    offerSparePipes(passToSocket).catch(() => undefined);
  }
}

const [first = '{}', ...rest] = process.argv.slice(2);
const otherRoles = new Map([
  [TERMINAL_ROLE, async () => (await import('./processes/terminal.js')).holdTerminal(rest)],
  [RELAY_ROLE, async () => (await import('./egress/relay.js')).relay()],
]);
const otherRole = otherRoles.get(first);

async function start(): Promise<void> {
  // The relay moves too many bytes to do without the optimizer.
  if (first !== RELAY_ROLE) await spareMemory();
  await (otherRole?.() ?? main(JSON.parse(first) as KeeperOptions));
}

start().catch((error: unknown) => {
  console.error(`The ${otherRole ? first : 'keeper'} could not start: ${messageOf(error)}`);
  process.exit(1);
});
