/** The longest start of `text` that fits in so many bytes of UTF-8, which is how file systems measure a name. */
export function cutToBytes(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** The first of `nameFor(0)`, `nameFor(1)`, … that is not taken. */
export function firstFree(nameFor: (count: number) => string, isTaken: (name: string) => boolean): string {
  let count = 0;
  while (isTaken(nameFor(count))) count++;
  return nameFor(count);
}
