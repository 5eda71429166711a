import { randomBytes } from 'node:crypto';
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import path from 'node:path';
import { errnoOf, WorkspaceError } from '../protocol/errors.js';

export const HOST_ID = /^[\w.-]{1,100}$/;

/** The id of the host whose state is in `home`. It is made once, even if several workers start at the same time. */
export async function loadHostId(home: string): Promise<string> {
  const file = path.join(home, 'host-id');
  const read = () => readFile(file, 'utf8');
  const text = await read().catch(async (error: unknown) => {
    if (errnoOf(error) !== 'ENOENT') throw error;
    await create(file);
    return read();
  });
  const id = text.trim();
  if (HOST_ID.test(id)) return id;
  throw new WorkspaceError(
    'invalid_input',
    `${file} must hold this host's id: letters, digits, ".", "_" and "-".`,
  );
}

async function create(file: string): Promise<void> {
  const name =
    hostname()
      .replace(/\..*|[^\w-]/g, '')
      .slice(0, 40) || 'host';
  const id = `${name}-${randomBytes(4).toString('hex')}`;
  const draft = `${file}.${id}`;
  await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(draft, `${id}\n`, { flush: true });
  try {
    await link(draft, file);
  } catch (error) {
    if (errnoOf(error) !== 'EEXIST') throw error;
  } finally {
    await rm(draft);
  }
}
