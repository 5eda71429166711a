// A blob that has been through the user's payload codecs is the header, and then a frame for each chunk of its bytes.
// A frame is one payload: the lengths of its metadata and its data, the metadata as JSON, and the data.
import type { Payload, PayloadCodec } from '@temporalio/common';
import * as z from 'zod';
import { ByteReader } from '../archive/byte-reader.js';
import { messageOf, WorkspaceError } from '../protocol/errors.js';

const VERSION = 1;
const MAGIC = Buffer.from('DWSC');
const HEADER = Buffer.from([...MAGIC, VERSION]);
const LENGTHS_BYTES = 8;

/** Well within the size of Temporal's payloads, which is what codecs are built for. */
const CHUNK_BYTES = 256 * 1024;
const MAX_FRAME_BYTES = 16 * CHUNK_BYTES;
/** What Temporal calls a payload of bare bytes. */
const PLAIN = Buffer.from('binary/plain');

const storedMetadata = z.record(z.string(), z.base64());

export const SAME_CODEC = 'Give every client and worker the same dataConverter (for dws, --data-converter).';

export async function* encode(source: AsyncIterable<Buffer>, codecs: PayloadCodec[]): AsyncGenerator<Buffer> {
  const reader = new ByteReader(source);
  yield HEADER;
  for (let chunk; (chunk = await take(reader, CHUNK_BYTES)).length > 0;) {
    let payloads: Payload[] = [{ metadata: { encoding: PLAIN }, data: chunk }];
    for (const codec of codecs) payloads = await codec.encode(payloads);
    yield frameOf(payloads[0] ?? {});
  }
}

/**
 * `blob` names it in messages. Frames that are missing or out of order are for the caller's hash to find.
 * @throws `storage_failed`.
 */
export async function* decode(
  source: AsyncIterable<Buffer>,
  codecs: PayloadCodec[],
  blob: string,
): AsyncGenerator<Buffer> {
  const refuse = (problem: string) => new WorkspaceError('storage_failed', `${blob} ${problem}`);
  const damaged = () => refuse('is damaged: its frames cannot be read. Send the data again.');
  const reader = new ByteReader(source);
  async function exactly(size: number): Promise<Buffer> {
    const bytes = size <= MAX_FRAME_BYTES ? await take(reader, size) : undefined;
    if (bytes?.length !== size) throw damaged();
    return bytes;
  }

  if (!MAGIC.equals(await exactly(MAGIC.length))) throw damaged();
  const version = (await exactly(1)).readUInt8();
  if (version !== VERSION) {
    throw refuse(
      `has format version ${version}, and this release reads ${VERSION}. Upgrade durable-workspace.`,
    );
  }
  while ((await reader.peek(1)).length > 0) {
    const lengths = await exactly(LENGTHS_BYTES);
    const metadata = parseMetadata(await exactly(lengths.readUInt32BE(0)));
    if (!metadata) throw damaged();
    const payload = { metadata, data: await exactly(lengths.readUInt32BE(4)) };
    yield await decodeChunk(payload, codecs).catch((error: unknown) => {
      throw refuse(`cannot be decoded (${messageOf(error)}). ${SAME_CODEC}`);
    });
  }
}

/** The next `size` bytes, or fewer at the end. */
async function take(reader: ByteReader, size: number): Promise<Buffer> {
  return reader.read((await reader.peek(size)).length);
}

function frameOf({ metadata, data }: Payload): Buffer {
  const entries = Object.entries(metadata ?? {});
  const json = Buffer.from(
    JSON.stringify(
      Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value).toString('base64')])),
    ),
  );
  if (!data || json.length + data.length > MAX_FRAME_BYTES) {
    throw new WorkspaceError(
      'storage_failed',
      `The payload codec must turn ${CHUNK_BYTES} bytes into one payload of at most ${MAX_FRAME_BYTES}.`,
    );
  }
  const lengths = Buffer.alloc(LENGTHS_BYTES);
  lengths.writeUInt32BE(json.length, 0);
  lengths.writeUInt32BE(data.length, 4);
  return Buffer.concat([lengths, json, data]);
}

function parseMetadata(json: Buffer): Record<string, Buffer> | undefined {
  try {
    const entries = Object.entries(storedMetadata.parse(JSON.parse(json.toString())));
    return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64')]));
  } catch {
    return undefined;
  }
}

async function decodeChunk(payload: Payload, codecs: PayloadCodec[]): Promise<Buffer> {
  let payloads = [payload];
  for (const codec of codecs.toReversed()) payloads = await codec.decode(payloads);
  const { metadata, data } = payloads[0] ?? {};
  // By convention, a codec hands back unchanged what another codec has encoded.
  const encoding = Buffer.from(metadata?.encoding ?? []);
  if (!data || !encoding.equals(PLAIN))
    throw new Error(`no codec knows the encoding "${encoding.toString()}"`);
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}
