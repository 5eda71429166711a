import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { PayloadCodec } from '@temporalio/common';
import { WorkspaceError } from '../protocol/errors.js';
import { DirectoryDriver } from './directory.js';
import type { Driver } from './driver.js';
import { stateHome } from './home.js';
import { parseS3Url } from './s3-url.js';
import { S3Driver } from './s3.js';
import { Storage } from './storage.js';

export { Storage };

/**
 * Does no I/O. `location` is a directory, a `file://` URL or `s3://bucket/prefix`. It defaults to
 * `DWS_STORAGE`, and then to `blobs` under `home`. Throws `invalid_input` if it is none of these.
 */
export function openStorage(location?: string, home = stateHome(), codecs: PayloadCodec[] = []): Storage {
  const chosen = [location, process.env.DWS_STORAGE].map((text) => text?.trim()).find(Boolean);
  return new Storage(driverFor(chosen ?? join(home, 'blobs')), codecs);
}

function driverFor(location: string): Driver {
  // One letter before the colon is a Windows drive.
  const scheme = /^([a-z][a-z0-9+.-]+):\//i.exec(location)?.[1]?.toLowerCase();
  switch (scheme) {
    case undefined:
      // No shell expands the "~" in an env file.
      return new DirectoryDriver(resolve(location.replace(/^~(?=\/|$)/, homedir)));
    case 'file':
      return new DirectoryDriver(pathOf(location));
    case 's3':
      return new S3Driver(parseS3Url(location));
    default:
      throw new WorkspaceError(
        'invalid_input',
        `Storage cannot be at a ${scheme}:// URL. Set DWS_STORAGE to a directory, a file:// URL or s3://bucket/prefix.`,
      );
  }
}

function pathOf(url: string): string {
  try {
    return resolve(fileURLToPath(url));
  } catch (cause) {
    throw new WorkspaceError(
      'invalid_input',
      `The storage URL ${url} names no local directory. Write it as file:///path.`,
      { cause },
    );
  }
}
