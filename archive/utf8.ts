/** Node has this only from 18.14, and a sandbox may have any 18. */
export function isUtf8(bytes: Buffer): boolean {
  return Buffer.from(bytes.toString()).equals(bytes);
}
