// The table of media types is large, so this file is imported only when there is data to store.
import { extension } from 'mime-types';

/** Where Python, and so AgentScope, chooses another extension than `mime-types` does. */
const EXTENSIONS = new Map([
  ['audio/mpeg', 'mp3'],
  ['image/tiff', 'tiff'],
  ['video/quicktime', 'mov'],
]);

export function extensionOf(mediaType: string): string {
  return EXTENSIONS.get(mediaType.toLowerCase()) ?? (extension(mediaType) || 'bin');
}
