import { readFileSync } from 'node:fs';
import type { WorkerOptions } from '@temporalio/worker';
import { version } from '@temporalio/worker/package.json';

/** Ends the bundle that the build makes. */
export const BUNDLE_STAMP = `// Temporal SDK ${version}\n`;

/**
 * For its call-stack view, the SDK captures a stack trace at every promise that a workflow makes, which is most of what
 * a call costs the workflow thread. This turns stack traces off in the isolate. The `status` query tells more anyway.
 */
const NO_STACK_TRACES = 'Error.stackTraceLimit = undefined;';

/** The prebuilt bundle, which saves seconds at each start, unless the SDK installed is not the one that built it. */
export function workflowCode(): Pick<WorkerOptions, 'workflowBundle' | 'workflowsPath'> {
  const bundle = readFileSync(require.resolve('#workflow-bundle'), 'utf8');
  return bundle.endsWith(BUNDLE_STAMP)
    ? { workflowBundle: { code: NO_STACK_TRACES + bundle.slice(0, -BUNDLE_STAMP.length) } }
    : { workflowsPath: require.resolve('#workflows') };
}
