import { WorkspaceError } from '../../protocol/errors.js';
import type { Step } from '../backend.js';
import { staticRipgrep } from '../static-ripgrep.js';
import { answerOf, putFile, runScript, tailOf, type Box } from './box.js';
import { installPip } from './pip.js';

/** Its name in the state directory. */
export const RIPGREP = 'rg';

const OLDEST_NODE = 18;

const LOOK_AROUND = `
[ -z "$1" ] || mkdir -p "$1" || exit
echo "dws:node $(node --version 2> /dev/null)"
rg --version > /dev/null 2>&1 || [ -x ${RIPGREP} ] || echo "dws:needs-ripgrep $(uname -m)"`;

export interface Needs {
  extraPip: string[];
  /** The workdir must be there already. It is not made, so that the keeper reports its loss. */
  expectFiles: boolean;
  /** A sentence on which option chooses another image, for one that will not do. */
  imageAdvice: string;
}

/**
 * Makes a sandbox fit for the keeper. It does only what is still to do.
 * @throws `backend_failed` if the image will not do, or pip fails.
 */
export async function prepare(box: Box, needs: Needs, step: Step): Promise<void> {
  const unfit = (why: string) => new WorkspaceError('backend_failed', `${why} ${needs.imageAdvice}`);
  const found = await runScript(box, LOOK_AROUND, [needs.expectFiles ? '' : box.workdir]);
  if (found.exitCode !== 0) throw unfit(`The sandbox cannot be set up: ${tailOf(found)}.`);

  const node = answerOf(found, 'node') || 'none';
  if (Number(/^v(\d+)/.exec(node)?.[1] ?? 0) < OLDEST_NODE) {
    throw unfit(`The sandbox needs Node.js ${OLDEST_NODE} or later on PATH, and has ${node.slice(0, 40)}.`);
  }

  // Without ripgrep only Grep fails, and it says what to install.
  const architecture = answerOf(found, 'needs-ripgrep');
  const ripgrep = architecture && (await staticRipgrep(architecture));
  if (ripgrep) {
    step.progress('Uploading ripgrep');
    await putFile(box, RIPGREP, ripgrep);
  }

  if (needs.extraPip.length > 0) {
    step.progress(`Installing ${needs.extraPip.join(', ')}`);
    await installPip(box, needs.extraPip);
  }
}
