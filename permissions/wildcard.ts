/** One given character, or any one that is accepted, or any run of them. */
export type Piece = string | { repeats: boolean; accepts: (char: string) => boolean };

/** A set of strings. A plain string stands for itself. */
export type Wildcard = string | readonly Piece[];

export const ANYTHING: Piece = { repeats: true, accepts: () => true };
export const ANY_NAME: Piece = { repeats: true, accepts: (char) => char !== '/' };
export const ANY_CHAR: Piece = { repeats: false, accepts: () => true };

/**
 * Whether some string is in both sets. Globs meet globs here, which no regular expression can test, and the
 * time is at most the product of the lengths, whatever the input.
 */
export function overlap(first: Wildcard, second: Wildcard): boolean {
  if (typeof first === 'string' && typeof second === 'string') return first === second;
  const columns = Array.from<Piece>(first);
  let reached = new Uint8Array(columns.length + 1);
  let next = new Uint8Array(columns.length + 1);
  reached[0] = 1;

  for (const row of second) {
    for (let at = 0; at <= columns.length; at++) {
      if (!reached[at]) continue;
      const column = columns[at];
      if (repeats(row)) next[at] = 1;
      if (column === undefined) continue;
      if (repeats(column)) reached[at + 1] = 1;
      if (agree(row, column)) (repeats(row) ? reached : next)[repeats(column) ? at : at + 1] = 1;
    }
    if (!next.includes(1)) return false;
    [reached, next] = [next, reached.fill(0)];
  }
  return columns.slice(reached.lastIndexOf(1)).every(repeats);
}

function repeats(piece: Piece): boolean {
  return typeof piece !== 'string' && piece.repeats;
}

function agree(a: Piece, b: Piece): boolean {
  if (typeof a === 'string') return typeof b === 'string' ? a === b : b.accepts(a);
  return typeof b !== 'string' || a.accepts(b);
}

/** All that a shell glob could expand to, or more: brackets count as `*`, since they may have been quoted. */
export function shellGlob(glob: string): Wildcard {
  const names = glob.split('/').map((name) => {
    const [open, close] = [name.indexOf('['), name.lastIndexOf(']')];
    return open >= 0 && close > open ? `${name.slice(0, open)}*${name.slice(close + 1)}` : name;
  });
  return Array.from(names.join('/'), (char) => (char === '*' || char === '?' ? ANY_NAME : char));
}
