import type { SandboxOpts } from 'e2b';
import { LABELS } from '../remote/provider.js';
import type { E2bSandbox } from './access.js';

const EVERYWHERE = '0.0.0.0/0';

export const lifetimeMsOf = ({ spec }: E2bSandbox) => spec.timeoutSeconds * 1000;

/** `env` is not among them. It travels with each call, so E2B never stores a secret. */
export function creationOptions(sandbox: E2bSandbox, settings: string): SandboxOpts {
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
      [LABELS.settings]: settings,
    },
    allowInternetAccess: network,
    network: { allowPublicTraffic: false, allowOut, denyOut: network ? denyOut : [EVERYWHERE] },
  };
}
