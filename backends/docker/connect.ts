import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { WorkspaceError } from '../../protocol/errors.js';
import { keeperArguments, keeperProgram } from '../keeper-program.js';
import type { Link } from '../link.js';
import { StreamLink } from '../stream-link.js';
import { STATE_DIR, WORKDIR } from './container-options.js';
import type { Container } from './container.js';
import { ADDED_NODE } from './dockerfile.js';
import { exec, tailOf } from './exec.js';

const SEND_PROGRAM = '?';
const READY = '!';

// The program travels over the link's own connection, which spares a cold start a second exec or an archive upload.
// It is renamed into place once whole, since another worker may be sending it too, or this one may die halfway.
const START_KEEPER = `
program=$1 size=$2
shift 2
is_whole() { [ -f "$1" ] && [ $(wc -c < "$1") = "$size" ]; }
[ -d ${STATE_DIR} ] && [ -d ${WORKDIR} ] || mkdir -p ${STATE_DIR} ${WORKDIR} || exit
if ! is_whole "$program"; then
  printf '${SEND_PROGRAM}'
  head -c "$size" > "$program.$$" && is_whole "$program.$$" && mv -f "$program.$$" "$program" ||
    { rm -f "$program.$$"; exit 1; }
fi
printf '${READY}'
[ -x ${ADDED_NODE}/bin/node ] && exec ${ADDED_NODE}/bin/node "$@"
exec node "$@"`;

/** Holds one exec open. Its process becomes the keeper, or else a bridge to the one that runs. */
export async function connect(container: Container): Promise<Link> {
  const { fileName, code } = keeperProgram();
  const path = `${STATE_DIR}/${fileName}`;
  const nodeArguments = keeperArguments(path, { workdir: WORKDIR, stateDir: STATE_DIR });
  const Cmd = ['/bin/sh', '-c', START_KEEPER, 'sh', path, String(code.length), ...nodeArguments];
  try {
    return await container.call(async (api, signal) => {
      const streams = await exec(api, { Cmd, AttachStdin: true }, signal);
      const stderr = tailOf(streams.stderr);
      let answer = await nextCharacter(streams.stdout);
      if (answer === SEND_PROGRAM) {
        streams.stdin.write(code);
        answer = await nextCharacter(streams.stdout);
      }
      if (answer === READY) return new StreamLink(streams);
      // The engine reports a process that it could not start on the standard output.
      const stdout = await tailOf(streams.stdout);
      throw new Error(`The keeper did not start in ${container.name}. ${answer}${stdout}${await stderr}`);
    });
  } catch (error) {
    // A container that stops or freezes can fail any step above, each in its own way.
    const state = await container.state().catch(() => undefined);
    if (state === undefined || state === 'running') throw error;
    if (state === 'gone') throw container.lost();
    throw new WorkspaceError('sandbox_stopped', `The container ${container.name} is ${state}.`);
  }
}

/** Gives '' at the end of the stream. */
async function nextCharacter(stream: Readable): Promise<string> {
  for (;;) {
    const byte = stream.read(1) as Buffer | null;
    if (byte) return byte.toString();
    if (!stream.readable) return '';
    const waiting = new AbortController();
    await Promise.race(['readable', 'close'].map((event) => once(stream, event, waiting)));
    waiting.abort();
  }
}
