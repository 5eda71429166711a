import { PassThrough, Readable, Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import fc from 'fast-check';
import { demultiplex } from '../../../backends/docker/demultiplexer.js';

function frame({ stream, payload }) {
  const header = Buffer.from([stream, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUInt32BE(payload.length, 4);
  return Buffer.concat([header, payload]);
}

test('gives each stream its own bytes, however the input is cut', async () => {
  const frames = fc.array(
    fc.record({ stream: fc.constantFrom(1, 2), payload: fc.uint8Array({ maxLength: 300, size: 'max' }) }),
  );
  const property = fc.asyncProperty(frames, fc.integer({ min: 1, max: 400 }), async (sent, chunkBytes) => {
    const socket = new PassThrough();
    const { stdout, stderr } = demultiplex(socket);
    const received = Promise.all([buffer(stdout), buffer(stderr)]);
    const wire = Buffer.concat(sent.map(frame));
    for (let at = 0; at < wire.length; at += chunkBytes) socket.write(wire.subarray(at, at + chunkBytes));
    socket.end();

    const bytesOf = (stream) => Buffer.concat(sent.filter((f) => f.stream === stream).map((f) => f.payload));
    expect((await received).map((bytes) => bytes.toString('hex'))).toEqual(
      [1, 2].map((s) => bytesOf(s).toString('hex')),
    );
  });
  await fc.assert(property, { seed: 1 });
});

test('reads no faster than its reader', async () => {
  let sentBytes = 0;
  const socket = Readable.from(
    (function* () {
      for (; sentBytes < 2 ** 26; sentBytes += 32_768)
        yield frame({ stream: 1, payload: Buffer.alloc(32_768) });
    })(),
  );
  const { stdout } = demultiplex(socket);
  let receivedBytes = 0;
  let largestLead = 0;
  const slowReader = new Writable({
    write(chunk, _, done) {
      receivedBytes += chunk.length;
      largestLead = Math.max(largestLead, sentBytes - receivedBytes);
      setImmediate(done);
    },
  });
  await pipeline(stdout, slowReader);
  expect(receivedBytes).toBe(2 ** 26);
  expect(largestLead).toBeLessThan(2 ** 20);
});

test('ends both streams when the connection breaks', async () => {
  const socket = new PassThrough();
  const { stdout, stderr } = demultiplex(socket);
  socket.destroy(new Error('reset'));
  await expect(buffer(stdout)).rejects.toThrow('reset');
  expect(await buffer(stderr)).toHaveLength(0);
});
