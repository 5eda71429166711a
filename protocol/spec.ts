import * as z from 'zod';
import { backendSpec } from './backend-specs.js';
import { WorkspaceError } from './errors.js';
import { durationMs } from './fields.js';
import { formatBytes, limits } from './limits.js';
import { parse } from './parse.js';

const workspaceLimits = z.strictObject({
  /** The largest `timeout` that a Bash call may ask for. */
  maxCommandTimeoutMs: durationMs.default(3_600_000),
  /** How long a backend or a host may be away before the operation that needs it fails. */
  outageTimeoutMs: durationMs.default(60_000),
  /** The workflow continues as new once its history has this many events. */
  historyEvents: z.int().min(20).max(10_000).default(2000),
});

const workspaceSpec = z.strictObject({
  backend: backendSpec,
  limits: workspaceLimits.prefault({}),
});

/** What a workspace should be, as users write it. */
export type WorkspaceSpec = z.input<typeof workspaceSpec>;
/** The same with every default filled in. */
export type Spec = z.output<typeof workspaceSpec>;

/** Validates a spec, and rewrites deprecated options with a warning for each. */
export function parseSpec(value: unknown): { spec: Spec; warnings: string[] } {
  const spec = parse(workspaceSpec, value, 'workspace spec');
  if (JSON.stringify(spec).length > limits.specBytes) {
    throw new WorkspaceError(
      'too_large',
      `A workspace spec may be at most ${formatBytes(limits.specBytes)}.`,
    );
  }
  if (spec.backend.type !== 'docker') return { spec, warnings: [] };

  const { workdir, ...backend } = spec.backend;
  if (workdir === undefined) return { spec, warnings: [] };
  if ((backend.hostWorkdir ?? workdir) !== workdir) {
    throw new WorkspaceError(
      'invalid_input',
      'backend.workdir and backend.hostWorkdir differ. Give only hostWorkdir.',
    );
  }
  return {
    spec: { ...spec, backend: { ...backend, hostWorkdir: workdir } },
    warnings: ['backend.workdir is deprecated for docker, and was taken as backend.hostWorkdir.'],
  };
}
