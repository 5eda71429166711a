import type { CompletedPart, S3 } from '@aws-sdk/client-s3';

/** A blob of the largest size has 2,048 parts, of the 10,000 that S3 allows. */
export const PART_BYTES = 8 * 1024 * 1024;
/** Small enough for a server to copy within the idle timeout. */
const COPY_BYTES = 128 * 1024 * 1024;

interface Place {
  Bucket: string;
  Key: string;
}

/** Regroups chunks into full parts and a shorter last one. All share one buffer, which bounds the memory used. */
export async function* inParts(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer, void> {
  const part = Buffer.allocUnsafe(PART_BYTES);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length;) {
      const copied = chunk.copy(part, filled, offset);
      offset += copied;
      filled = (filled + copied) % PART_BYTES;
      if (filled === 0) yield part;
    }
  }
  if (filled > 0) yield part.subarray(0, filled);
}

/** Returns the object's size. */
export async function upload(
  s3: S3,
  to: Place,
  first: Buffer,
  rest: AsyncIterable<Buffer>,
  abortSignal?: AbortSignal,
): Promise<number> {
  let size = 0;
  await multipart(s3, to, abortSignal, async (add) => {
    const send = (Body: Buffer) => {
      size += Body.length;
      return add((part) => s3.uploadPart({ ...part, Body }, { abortSignal }));
    };
    await send(first);
    for await (const body of rest) await send(body);
  });
  return size;
}

/** Copies on the server. A single request could copy only 5 GB. */
export function copy(s3: S3, from: Place, to: Place, size: number, abortSignal?: AbortSignal): Promise<void> {
  const CopySource = `${from.Bucket}/${from.Key}`.split('/').map(encodeURIComponent).join('/');
  return multipart(s3, to, abortSignal, async (add) => {
    for (let start = 0; start < size; start += COPY_BYTES) {
      const CopySourceRange = `bytes=${start}-${Math.min(start + COPY_BYTES, size) - 1}`;
      await add(async (part) => {
        const copied = await s3.uploadPartCopy({ ...part, CopySource, CopySourceRange }, { abortSignal });
        return copied.CopyPartResult ?? {};
      });
    }
  });
}

type SendPart = (
  part: Place & { UploadId: string | undefined; PartNumber: number },
) => Promise<{ ETag?: string }>;

async function multipart(
  s3: S3,
  place: Place,
  abortSignal: AbortSignal | undefined,
  fill: (add: (send: SendPart) => Promise<void>) => Promise<void>,
): Promise<void> {
  const { UploadId } = await s3.createMultipartUpload(place, { abortSignal });
  const Parts: CompletedPart[] = [];
  try {
    await fill(async (send) => {
      const PartNumber = Parts.length + 1;
      const { ETag } = await send({ ...place, UploadId, PartNumber });
      Parts.push({ PartNumber, ETag });
    });
    await s3.completeMultipartUpload({ ...place, UploadId, MultipartUpload: { Parts } }, { abortSignal });
  } catch (error) {
    // If this fails too, a sweep finds the upload.
    await s3.abortMultipartUpload({ ...place, UploadId }).catch(() => undefined);
    throw error;
  }
}
