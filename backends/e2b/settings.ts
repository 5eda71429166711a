import { createHash } from 'node:crypto';
import type { SandboxOpts } from 'e2b';
import { canonicalJson } from '../../protocol/canonical.js';
import type { E2bSandbox } from './access.js';

/** The metadata by which a sandbox is found again. */
export const LABELS = {
  name: 'dws.name',
  deployment: 'dws.deployment',
  workspaceId: 'dws.workspace',
  /** A digest of the fixed fields. */
  settings: 'dws.settings',
} as const;

/** What E2B takes only when it creates a sandbox. */
export const FIXED_FIELDS = ['template', 'sandboxMetadata', 'network', 'allowOut', 'denyOut'] as const;

const EVERYWHERE = '0.0.0.0/0';

export const digestOf = (value: unknown) =>
  createHash('sha256').update(canonicalJson(value)).digest('hex').slice(0, 32);

export const settingsOf = ({ spec }: E2bSandbox) => digestOf(FIXED_FIELDS.map((field) => spec[field]));

export const lifetimeMsOf = ({ spec }: E2bSandbox) => spec.timeoutSeconds * 1000;

/** `env` is not among them. It travels with each call, so E2B never stores a secret. */
export function creationOptions(sandbox: E2bSandbox): SandboxOpts {
  const { template, sandboxMetadata, network, allowOut, denyOut } = sandbox.spec;
  return {
    template,
    timeoutMs: lifetimeMsOf(sandbox),
    lifecycle: { onTimeout: 'pause', autoResume: false },
    metadata: {
      ...sandboxMetadata,
      [LABELS.name]: sandbox.name,
      [LABELS.deployment]: sandbox.deployment,
      [LABELS.workspaceId]: sandbox.workspaceId,
      [LABELS.settings]: settingsOf(sandbox),
    },
    allowInternetAccess: network,
    network: { allowPublicTraffic: false, allowOut, denyOut: network ? denyOut : [EVERYWHERE] },
  };
}
