import { LABELS } from '../remote/provider.js';

/** Metadata follows Kubernetes' rules for labels: at most 63 plain characters. So an id goes in as hex, in parts. */
export function workspaceLabels(workspaceId: string): Record<string, string> {
  const parts =
    Buffer.from(workspaceId)
      .toString('hex')
      .match(/.{1,62}/g) ?? [];
  return Object.fromEntries(parts.map((part, index) => [`${LABELS.workspaceId}.${index}`, part]));
}

export function workspaceIdIn(labels: Record<string, string>): string {
  let hex = '';
  for (let index = 0, part; (part = labels[`${LABELS.workspaceId}.${index}`]); index++) hex += part;
  return Buffer.from(hex, 'hex').toString();
}
