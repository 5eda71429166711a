import { Readable } from 'node:stream';
import { Header } from 'tar';

const BLOCK_BYTES = 512;

/** The tar archive that a build reads. */
export function buildContext(dockerfile: string, ripgrep: Buffer | undefined): Readable {
  return Readable.from([
    entry('Dockerfile', Buffer.from(dockerfile)),
    ...(ripgrep ? [entry('rg', ripgrep)] : []),
    Buffer.alloc(2 * BLOCK_BYTES),
  ]);
}

function entry(path: string, content: Buffer): Buffer {
  const blocks = Buffer.alloc((1 + Math.ceil(content.length / BLOCK_BYTES)) * BLOCK_BYTES);
  new Header({ path, type: 'File', mode: 0o755, size: content.length, mtime: new Date(0) }).encode(blocks);
  content.copy(blocks, BLOCK_BYTES);
  return blocks;
}
