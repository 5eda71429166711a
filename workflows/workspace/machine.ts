import type { ErrorCode } from '../../protocol/errors.js';
import type { LifecycleName } from '../../protocol/lifecycle.js';
import type { WorkspaceState } from '../../protocol/status.js';

/** `new` is a workflow that has not accepted a spec yet. */
export type State = WorkspaceState | 'new';

/** What users ask for, and `wake`, which a call asks for when it finds the sandbox not running. */
export type Trigger = LifecycleName | 'wake';

export type Step = 'open' | 'wake' | 'rebuild' | 'pause' | 'close' | 'destroy';

/** A trigger that a state does not list is refused. `initializing` lasts only while a step runs, so it lists none. */
const rules: Record<State, Partial<Record<Trigger, Step | 'nothing'>>> = {
  new: { initialize: 'open' },
  initializing: {},
  ready: {
    initialize: 'open',
    resume: 'open',
    wake: 'wake',
    pause: 'pause',
    close: 'close',
    destroy: 'destroy',
  },
  paused: {
    initialize: 'open',
    resume: 'open',
    wake: 'wake',
    pause: 'nothing',
    close: 'close',
    destroy: 'destroy',
  },
  closed: { initialize: 'open', resume: 'open', close: 'nothing', destroy: 'destroy' },
  failed: { initialize: 'open', resume: 'open', close: 'close', destroy: 'destroy' },
  // Services call `initialize` without looking, so it must not be what accepts a loss.
  lost: { resume: 'rebuild', close: 'close', destroy: 'destroy' },
  destroyed: { initialize: 'open', close: 'nothing', destroy: 'nothing' },
};

export function decide(state: State, trigger: Trigger): Step | 'nothing' | 'refuse' {
  return rules[state][trigger] ?? 'refuse';
}

const results: Record<Step, State> = {
  open: 'ready',
  wake: 'ready',
  rebuild: 'ready',
  pause: 'paused',
  close: 'closed',
  destroy: 'destroyed',
};

/** The state that `step` leaves, having begun in `before` and ended with `error` or none. */
export function stateAfter(step: Step, before: State, error?: ErrorCode): State {
  if (!error) return results[step];
  if (error === 'sandbox_lost') return 'lost';
  // Nothing is known to be wrong with the sandbox, so the next call should simply try it.
  const wasOpen = before === 'ready' || before === 'paused';
  if (wasOpen && (step === 'pause' || (results[step] === 'ready' && isOutage(error)))) return before;
  // A rebuild that failed has not made up for the loss.
  return step === 'rebuild' ? 'lost' : 'failed';
}

export function isOutage(code: ErrorCode): boolean {
  return code === 'backend_unavailable' || code === 'host_unavailable' || code === 'storage_unavailable';
}
