import { pipeline, Transform, type Readable } from 'node:stream';

/** Passes `source` on, and tells `onBytes` how much of it has gone by. */
export function counted(source: Readable, onBytes: (bytes: number) => void): Readable {
  let bytes = 0;
  const counter = new Transform({
    transform(chunk: Buffer, _, done) {
      onBytes((bytes += chunk.length));
      done(null, chunk);
    },
  });
  // A failure at either end destroys both, and the reader hears of it from `counter`.
  return pipeline(source, counter, () => undefined);
}
