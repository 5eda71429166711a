import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { constants, mkdirSync, openSync, renameSync, rmSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { promisify } from 'node:util';
import { SPARE_PIPES } from '../protocol/calls/keeper-options.js';

const { O_NONBLOCK, O_RDONLY, O_RDWR } = constants;
const NEXT = `${SPARE_PIPES}.next`;

/**
 * Keeps a pair of named pipes ready in the current directory, so that a shell and `cat` can pass a link on. That takes
 * a few milliseconds, and a start of Node.js up to a few hundred. A shell claims the pair by renaming its folder.
 *
 * Where this fails, as without `mkfifo`, links still arrive on the keeper's socket.
 */
export async function offerSparePipes(accept: (input: Readable, output: Writable) => void): Promise<never> {
  for (;;) {
    for (const folder of [SPARE_PIPES, NEXT]) rmSync(folder, { recursive: true, force: true });
    mkdirSync(NEXT, { mode: 0o700 });
    await promisify(execFile)('mkfifo', ['in', 'out'], { cwd: NEXT });

    const readable = new Socket({ fd: openSync(`${NEXT}/in`, O_RDONLY | O_NONBLOCK), writable: false });
    // To open a pipe for writing alone, there must be a reader.
    const out = openSync(`${NEXT}/out`, O_RDWR | O_NONBLOCK);
    // A pipe's content goes with the last process that has it open, so this line tells that the keeper lives.
    writeSync(out, '\n');
    renameSync(NEXT, SPARE_PIPES);

    await once(readable, 'readable');
    accept(readable, new Socket({ fd: out, readable: false }));
  }
}
