import type { SpecOf } from '../../protocol/backend-specs.js';
import { WorkspaceError } from '../../protocol/errors.js';
import type { Sandbox } from '../backend.js';

export type E2bSandbox = Sandbox<SpecOf<'e2b'>>;

/** Which E2B to call, and as whom. */
export interface Access {
  domain: string;
  apiKey: string;
  /** Where the key came from, for messages. */
  keyName: string;
}

export const workerKey = () => process.env.E2B_API_KEY?.trim() ?? '';

/**
 * Without a sandbox, it is the worker's own access.
 * @throws `backend_failed` if there is no key, and `not_allowed` for a secret or a domain that the worker does not offer.
 */
export function accessFor(sandbox?: E2bSandbox): Access {
  const domain = allowedDomain(sandbox?.spec.domain);
  const reference = sandbox?.spec.apiKey || undefined;
  const ownKey = reference && sandbox?.secret(reference).trim();
  const [apiKey, keyName] = ownKey
    ? [ownKey, `the secret "${reference.secret}"`]
    : [workerKey(), "the worker's E2B_API_KEY"];
  if (!apiKey) {
    throw new WorkspaceError(
      'backend_failed',
      'There is no E2B API key. Set E2B_API_KEY for the worker, or backend.apiKey to { secret: "NAME" }.',
    );
  }
  // The error for a header that cannot be sent would quote it.
  if (/[^!-~]/.test(apiKey)) {
    throw new WorkspaceError('backend_failed', `An E2B API key is one word of ASCII, and ${keyName} is not.`);
  }
  return { domain, apiKey, keyName };
}

/** The key goes to this domain, so whoever writes a spec may only choose among those that the worker lists. */
function allowedDomain(wanted: string | undefined): string {
  const own = process.env.E2B_DOMAIN || 'e2b.app';
  if (!wanted) return own;
  const allowed = [own, ...(process.env.DWS_E2B_DOMAINS?.split(',') ?? [])];
  if (allowed.some((domain) => domain.trim().toLowerCase() === wanted)) return wanted;
  throw new WorkspaceError(
    'not_allowed',
    `The worker sends no key to the domain "${wanted}". Add it to the worker's DWS_E2B_DOMAINS, or leave backend.domain out.`,
  );
}
