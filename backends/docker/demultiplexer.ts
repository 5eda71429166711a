import { PassThrough, pipeline, Transform, type Duplex, type TransformCallback } from 'node:stream';
import type { KeeperStreams } from '../stream-link.js';

const HEADER_BYTES = 8;
const STDOUT = 1;

/**
 * Passes on the standard output in Docker's framed stream, and sets the rest aside.
 * Unlike dockerode's `demuxStream`, it reads no faster than its reader, and ends when its input does.
 */
class Demultiplexer extends Transform {
  /** Never holds up the standard output, so it must be read. */
  readonly stderr = new PassThrough();
  private readonly header = Buffer.alloc(HEADER_BYTES);
  private headerBytes = 0;
  private payloadBytesLeft = 0;

  override _transform(chunk: Buffer, _: BufferEncoding, done: TransformCallback): void {
    for (let offset = 0; offset < chunk.length;) {
      if (this.headerBytes < HEADER_BYTES) {
        const copied = chunk.copy(this.header, this.headerBytes, offset);
        offset += copied;
        this.headerBytes += copied;
        this.payloadBytesLeft = this.header.readUInt32BE(4);
      } else {
        const payload = chunk.subarray(offset, offset + this.payloadBytesLeft);
        offset += payload.length;
        this.payloadBytesLeft -= payload.length;
        if (this.header[0] === STDOUT) this.push(payload);
        else this.stderr.write(payload);
      }
      if (this.headerBytes === HEADER_BYTES && this.payloadBytesLeft === 0) this.headerBytes = 0;
    }
    done();
  }
}

/** The standard streams of the process behind a hijacked connection. */
export function demultiplex(socket: Duplex): KeeperStreams {
  const stdout = new Demultiplexer();
  // Whoever reads the standard output gets the error.
  pipeline(socket, stdout, () => stdout.stderr.end());
  return { stdin: socket, stdout, stderr: stdout.stderr, detach: () => socket.destroy() };
}
