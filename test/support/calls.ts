import { createWriteStream, mkdtempSync } from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';

/** What the keeper gives an operation, over a tool's context. `attachment` is a stream that becomes the inbox. */
export async function callContext(context, attachment = undefined) {
  const callDir = mkdtempSync(path.join(context.stateDir, 'call-'));
  const inbox = attachment && path.join(callDir, 'inbox');
  if (attachment) await pipeline(attachment, createWriteStream(inbox));
  return { ...context, callDir, inbox, outbox: path.join(callDir, 'outbox') };
}
