import { damaged } from './errors.js';

/** Reads exact numbers of bytes from chunks of any size. */
export class ByteReader {
  private readonly chunks: AsyncIterator<Buffer>;
  private buffered: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.chunks = source[Symbol.asyncIterator]();
  }

  /** The next bytes, left unread. There are fewer than `size` only at the end. */
  async peek(size: number): Promise<Buffer> {
    while (this.buffered.length < size) {
      const next = await this.chunks.next();
      if (next.done) break;
      this.buffered = this.buffered.length > 0 ? Buffer.concat([this.buffered, next.value]) : next.value;
    }
    return this.buffered.subarray(0, size);
  }

  async read(size: number): Promise<Buffer> {
    const bytes = await this.peek(size);
    if (bytes.length < size) throw damaged('it ends too early');
    this.buffered = this.buffered.subarray(size);
    return bytes;
  }

  async *stream(size: number): AsyncGenerator<Buffer> {
    for (let left = size; left > 0;) {
      await this.peek(1);
      const chunk = await this.read(Math.min(left, this.buffered.length || 1));
      left -= chunk.length;
      yield chunk;
    }
  }

  async *rest(): AsyncGenerator<Buffer> {
    while ((await this.peek(1)).length > 0) yield await this.read(this.buffered.length);
  }
}
