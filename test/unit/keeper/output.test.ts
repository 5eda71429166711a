import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { Output } from '../../../keeper/commands/output.js';
import { endMarker } from '../../../keeper/commands/supervisor.js';

test('however output is split into chunks and reads, the pieces make up its text, and its end is found', () => {
  const pieces = fc.array(
    fc.oneof(
      fc.string({ unit: 'binary' }).map((text) => Buffer.from(text)),
      fc.uint8Array(),
    ),
  );
  const check = (parts, cuts) => {
    const directory = mkdtempSync(path.join(tmpdir(), 'dws-output-'));
    const own = Buffer.concat(parts);
    const all = Buffer.concat([own, endMarker(directory), Buffer.from('from the background')]);
    const offsets = [...new Set([0, ...cuts.map((cut) => cut % all.length), all.length])].sort(
      (a, b) => a - b,
    );

    let [text, cursor] = ['', 0];
    for (const [index, start] of offsets.slice(0, -1).entries()) {
      writeFileSync(path.join(directory, `out.${start}`), all.subarray(start, offsets[index + 1]));
      const output = new Output(directory);
      const slice = output.slice(cursor, Math.min(output.size, own.length), output.size >= own.length);
      [text, cursor] = [text + slice.text, slice.cursor];
    }
    expect(text).toBe(own.toString());
    expect(new Output(directory).findEnd()).toBe(own.length);
    rmSync(directory, { recursive: true });
  };
  fc.assert(fc.property(pieces, fc.array(fc.nat()), check), { seed: 1, numRuns: 200 });
});
