import { readFileSync } from 'node:fs';
import type { WorkerOptions } from '@temporalio/worker';
import { version } from '@temporalio/worker/package.json';

/** Ends the bundle that the build makes. */
export const BUNDLE_STAMP = `// Temporal SDK ${version}\n`;

/** The prebuilt bundle, which saves seconds at each start, unless the SDK installed is not the one that built it. */
export function workflowCode(): Pick<WorkerOptions, 'workflowBundle' | 'workflowsPath' | 'interceptors'> {
  const bundle = readFileSync(require.resolve('#workflow-bundle'), 'utf8');
  return bundle.endsWith(BUNDLE_STAMP)
    ? { workflowBundle: { code: bundle.slice(0, -BUNDLE_STAMP.length) } }
    : {
        workflowsPath: require.resolve('#workflows'),
        interceptors: { workflowModules: [require.resolve('#workflow-interceptors')] },
      };
}
