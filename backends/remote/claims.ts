// Where creating is not idempotent, a lost reply or a race can leave several sandboxes with one name, and their age does
// not tell which holds the files. So each gets one verdict, for good: it is `claimed` before its first use, or found
// `spare` before it is removed. The verdict is a symbolic link, which only the first to try can make.
import { WorkspaceError } from '../../protocol/errors.js';
import { answerOf, runScript, tailOf, type Box } from './box.js';

type Verdict = 'claimed' | 'spare';

const JUDGE = `
[ -z "$1" ] || ln -s "$1" verdict 2> /dev/null || [ -L verdict ] || exit
echo "dws:verdict $(readlink verdict)"`;

/** Gives the sandbox `verdict` unless it has one, and returns the one that stands. */
export async function judge(box: Box, verdict?: Verdict): Promise<string> {
  const ran = await runScript(box, JUDGE, [verdict ?? '']);
  const standing = answerOf(ran, 'verdict');
  if (standing === undefined)
    throw new Error(`Could not write to ${box.stateDir} in sandbox ${box.id}. ${tailOf(ran)}`);
  return standing;
}

/**
 * Picks the sandbox to use among those of one name, and removes the others. It never removes one that was used.
 * @throws `backend_failed` if it cannot tell which holds the files.
 */
export async function keepOne<Found extends Box>(
  boxes: Found[],
  { expectFiles }: { expectFiles: boolean },
  remove: (box: Found) => Promise<void>,
): Promise<Found | undefined> {
  if (boxes.length < 2) return boxes[0];
  const verdicts = await Promise.all(boxes.map((box) => judge(box)));
  const claimed = boxes.filter((_, index) => verdicts[index] === 'claimed');
  if (claimed.length > 1 || (claimed.length === 0 && expectFiles)) {
    throw new WorkspaceError(
      'backend_failed',
      `The sandboxes ${boxes.map(({ id }) => id).join(', ')} all carry this workspace's name, and more than one may hold its files. Remove all but one at the provider.`,
    );
  }

  // Workers that see the same sandboxes pick the same one.
  const [kept] = claimed.length > 0 ? claimed : boxes.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  for (const box of boxes.filter((other) => other !== kept)) {
    if ((await judge(box, 'spare')) !== 'spare')
      throw new Error(`Another worker has just claimed sandbox ${box.id}.`);
    await remove(box);
  }
  return kept;
}
