import { decide } from './machine.js';
import type { WorkspaceRecord } from './record.js';

export interface Timer {
  at: number;
  operation: 'pause' | 'stop' | 'close' | 'destroy';
}

/** What the workspace's lifecycle policy does next, and when. While calls run, only an age limit counts. */
export function nextTimer(record: WorkspaceRecord, idle: boolean): Timer | undefined {
  const { state, sandbox, createdAt, openedAt, activeAt, timersFrom } = record;
  if (!sandbox) return undefined;
  const policy = sandbox.spec.lifecycle;
  const idleSince = idle ? activeAt : undefined;

  const timers: [Timer['operation'], since: number | undefined, afterMs: number | null | undefined][] = [
    ['destroy', createdAt, policy.destroyAtAgeMs],
    ['destroy', idleSince, policy.destroyAfterIdleMs],
    ['close', openedAt, policy.closeAtAgeMs],
    ['close', idleSince, policy.closeAfterIdleMs],
    ['stop', sandbox.stopped ? undefined : idleSince, policy.stopAfterIdleMs],
    ['pause', idleSince, policy.pauseAfterIdleMs],
  ];
  return timers
    .flatMap(([operation, since, afterMs]) =>
      since !== undefined && afterMs && decide(state, operation) === operation
        ? [{ operation, at: Math.max(since + afterMs, timersFrom) }]
        : [],
    )
    .sort((a, b) => a.at - b.at)[0];
}
