// What the state of a Pod or a claim means.
import type { CoreV1Event, KubernetesObject, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];

export function isDeleted({ metadata }: KubernetesObject): boolean {
  return metadata?.deletionTimestamp !== undefined;
}

/** Whether it will never run again. */
export function isOver(pod: V1Pod): boolean {
  const { phase, containerStatuses } = pod.status ?? {};
  const ended = containerStatuses?.some(({ state }) => state?.terminated) ?? false;
  return isDeleted(pod) || ended || phase === 'Failed' || phase === 'Succeeded';
}

export function isRunning(pod: V1Pod): boolean {
  return !isOver(pod) && pod.status?.containerStatuses?.[0]?.state?.running !== undefined;
}

/** Why a Pod that was starting never will, and what to change. */
export function failureOf({ status }: V1Pod): string | undefined {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  // A node that turns a Pod away says why here.
  if (status?.phase === 'Failed' && status.reason) return `${status.reason}: ${status.message ?? ''}`;
  return containers.map(containerFailure).find(Boolean);
}

function containerFailure({ name, image, state }: V1ContainerStatus): string | undefined {
  const { reason = '', message = '' } = state?.waiting ?? state?.terminated ?? {};
  const said = `${reason}: ${message.trim().slice(0, 1500)}`;
  if (PULL_FAILURES.includes(reason))
    return `The image ${image} cannot be pulled (${said}). Check backend.image, nodeImage and imagePullSecrets.`;
  if (state?.terminated?.exitCode || reason === 'CreateContainerConfigError')
    return `Its container "${name}" failed (${said}). The image ${image} needs /bin/sh, and user 1000 must be able to write to the volume.`;
  return undefined;
}

/** Why the scheduler finds no node. Waiting for a volume that is being made is no such reason. */
export function unschedulableOf({ status }: V1Pod): string | undefined {
  const { message } = status?.conditions?.find(({ reason }) => reason === 'Unschedulable') ?? {};
  return message?.includes('unbound immediate PersistentVolumeClaims') ? undefined : message;
}

/** The latest event that tells of trouble. A claim that no volume fits gets a `Normal` one. */
export function complaintOf(events: CoreV1Event[]): string | undefined {
  const timeOf = (event: CoreV1Event) => Number(event.lastTimestamp ?? event.eventTime ?? 0);
  const latest = events
    .filter(({ type, reason }) => type === 'Warning' || reason === 'FailedBinding')
    .toSorted((a, b) => timeOf(b) - timeOf(a))[0];
  return latest && `${latest.reason ?? ''}: ${latest.message ?? ''}`;
}
