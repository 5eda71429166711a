import type { LifecycleInput } from '../../protocol/lifecycle.js';
import { warn } from './record.js';
import { place } from './sandbox.js';
import { changedFields, checkChange } from './spec-change.js';
import type { Workspace } from './workspace.js';

/** What lifecycle steps need from the calls. */
export interface Traffic {
  readonly idle: boolean;
  /** Gives the calls that reached the sandbox a moment to end, and then ends the rest as cancelled. */
  drain(): Promise<void>;
}

/**
 * Makes `initialize`'s spec the workspace's own. If it throws, nothing has changed.
 * @throws `not_initialized`, `not_allowed` or `spec_conflict`.
 */
export async function adoptSpec(workspace: Workspace, input: LifecycleInput<'initialize'>): Promise<void> {
  const { record } = workspace;
  const current = record.state === 'destroyed' ? undefined : record.sandbox;
  if (!input) {
    if (!current) throw workspace.refusal();
    return;
  }

  const { spec, warnings } = input;
  // With no files to keep, even a pinned field may change. That is how a mistyped spec is put right.
  if (!current || (current.sequence === 0 && changedFields(current, spec).pinned.length > 0)) {
    const placement = await place(spec);
    if (current) await workspace.sandbox.discard();
    record.sandbox = { spec, placement, slot: current?.slot ?? 0, sequence: 0 };
  } else {
    checkChange(workspace.id, current, spec);
    current.spec = spec;
  }
  for (const warning of warnings) warn(record, warning);
}

export async function open(workspace: Workspace): Promise<void> {
  if (workspace.sandbox.record.generation === undefined) workspace.enter('initializing');
  await workspace.sandbox.open();
}

/** Goes on with whatever is left of a lost sandbox. */
export async function rebuild(workspace: Workspace): Promise<void> {
  const { sandbox, record } = workspace;
  await sandbox.release(false);
  sandbox.record.sequence = 0;
  await sandbox.open();
  warn(
    record,
    `The sandbox was lost, and was opened anew at ${new Date().toISOString()}. Files may be missing.`,
  );
}

export async function release(workspace: Workspace, traffic: Traffic, destroy: boolean): Promise<void> {
  if (!traffic.idle || workspace.record.state === 'ready') await workspace.sandbox.halt();
  await traffic.drain();
  await workspace.sandbox.release(destroy);
}
