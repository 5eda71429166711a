import type { Placement } from '../../protocol/activities.js';
import type { CallRequest } from '../../protocol/calls.js';
import type { ErrorData } from '../../protocol/errors.js';
import type { LifecycleInput, LifecycleName } from '../../protocol/lifecycle.js';
import type { Spec } from '../../protocol/spec.js';
import type { WorkspaceStatus } from '../../protocol/status.js';
import type { State } from './machine.js';

/** One sandbox, from the choice of its host on. */
export interface SandboxRecord {
  spec: Spec;
  placement: Placement;
  slot: number;
  /** Set while the sandbox is open, paused or not. */
  generation?: string;
  /** The last journal entry heard of. Zero if there are no files to expect. */
  sequence: number;
  name?: string;
  workdir?: string;
}

export interface CallEntry {
  callId: string;
  name: string;
  summary: string;
  startedAt: string;
  /** Of the request, which a repeat must match. Absent for a call that is only being attached to. */
  fingerprint?: string;
  /** Dropped once the keeper has it, to keep this record small. */
  request?: CallRequest;
  /** The keeper has the call in its journal. */
  confirmed?: boolean;
  cancel?: boolean;
  /** The signal that started it. Nobody waits for such a call, so its failure goes to `lastError`. */
  signal?: string;
}

export type LifecycleRequest = {
  [Name in LifecycleName]: { callId: string; operation: Name; input: LifecycleInput<Name> };
}[LifecycleName];

/** Everything that a workspace knows. It is plain data, and the argument with which the workflow continues as new. */
export interface WorkspaceRecord {
  format: 1;
  state: State;
  reason?: string;
  sandbox?: SandboxRecord;
  /** The secrets that a spec or an `addMcp` has named. A `.mcp` file can use no others. */
  grants: string[];
  calls: CallEntry[];
  /** See `SentCalls`. */
  sent: [generation: string, fingerprints: string][];
  queue: LifecycleRequest[];
  /** The latest lifecycle requests that have ended, so that a repeat gets the first answer. */
  settled: { callId: string; fingerprint: string; error?: ErrorData }[];
  outage?: WorkspaceStatus['outage'];
  lastError?: WorkspaceStatus['lastError'];
  warnings: string[];
}

export function newRecord(): WorkspaceRecord {
  return { format: 1, state: 'new', grants: [], calls: [], sent: [], queue: [], settled: [], warnings: [] };
}

export const now = () => new Date().toISOString();

export function grant(record: WorkspaceRecord, secrets: string[]): void {
  record.grants = [...new Set([...record.grants, ...secrets])];
}

export function warn(record: WorkspaceRecord, warning: string): void {
  record.warnings = [...record.warnings.filter((known) => known !== warning), warning].slice(-20);
}
