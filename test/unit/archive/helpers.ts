import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32, deflateRawSync } from 'node:zlib';
import { Header, type HeaderData } from 'tar';

export const roomy = { maxBytes: 1 << 30 };

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'dws-archive-')));
afterAll(() => {
  unlock(scratch);
  fs.rmSync(scratch, { recursive: true });
});

function unlock(directory: string): void {
  fs.chmodSync(directory, 0o700);
  for (const entry of fs.readdirSync(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) unlock(join(directory, entry.name));
  }
}

export function newDirectory(files: Record<string, string | Buffer> = {}): string {
  const directory = fs.mkdtempSync(join(scratch, 'd'));
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(join(directory, name, '..'), { recursive: true });
    fs.writeFileSync(join(directory, name), content);
  }
  return directory;
}

/** Saves an archive under a name that says nothing of its format. */
export function saved(archive: Buffer): string {
  return join(newDirectory({ archive }), 'archive');
}

/** All that an archive should keep of a tree, by path. */
export function describeTree(root: string, prefix = ''): Record<string, unknown> {
  const tree: Record<string, unknown> = {};
  for (const name of fs.readdirSync(join(root, prefix))) {
    const path = join(root, prefix, name);
    const stats = fs.lstatSync(path);
    tree[`/${prefix}${name}`] = {
      mode: stats.mode.toString(8),
      mtime: Math.floor(stats.mtimeMs / 1000),
      ...(stats.isSymbolicLink() && { target: fs.readlinkSync(path) }),
      ...(stats.isFile() && {
        links: stats.nlink,
        hash: createHash('sha256').update(fs.readFileSync(path)).digest('hex'),
      }),
    };
    if (stats.isDirectory()) Object.assign(tree, describeTree(root, `${prefix}${name}/`));
  }
  return tree;
}

export function tarOf(...members: (HeaderData & { content?: string })[]): Buffer {
  const blocks = members.flatMap(({ content = '', ...fields }) => {
    const header = Buffer.alloc(512);
    new Header({ type: 'File', mode: 0o755, size: content.length, ...fields }).encode(header);
    return [header, Buffer.from(content.padEnd(Math.ceil(content.length / 512) * 512, '\0'))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

interface ZipMember {
  name: string | Buffer;
  content?: string | Buffer;
  /** Without one, the entry is as Windows writes it. */
  mode?: number;
  flags?: number;
  size?: number;
  crc?: number;
}

/** Written field by field, since no library writes the wrong zips that these tests need. */
export function zipOf(...members: ZipMember[]): Buffer {
  const u16 = (value: number) => Buffer.from([value, value >> 8]);
  const u32 = (value: number) => Buffer.concat([u16(value), u16(value >>> 16)]);
  let body = Buffer.alloc(0);
  let index = Buffer.alloc(0);
  for (const { mode, flags = 0, size, crc, ...member } of members) {
    const name = Buffer.from(member.name);
    const content = Buffer.from(member.content ?? '');
    const data = deflateRawSync(content);
    const fields = Buffer.concat([
      ...[20, flags, 8, 0, 0x5021].map(u16),
      ...[crc ?? crc32(content), data.length, size ?? content.length, name.length].map(u32),
    ]);
    const place = [Buffer.alloc(6), u32((mode ?? 0) << 16), u32(body.length)];
    index = Buffer.concat([index, u32(0x02014b50), u16(mode ? 0x314 : 0x14), fields, ...place, name]);
    body = Buffer.concat([body, u32(0x04034b50), fields, name, data]);
  }
  const count = u16(members.length);
  return Buffer.concat([
    body,
    index,
    u32(0x06054b50),
    u32(0),
    count,
    count,
    u32(index.length),
    u32(body.length),
    u16(0),
  ]);
}
