import { readFileSync } from 'node:fs';
import path from 'node:path';
import type { DataConverter } from '@temporalio/common';
import { bundleWorkflowCode, DefaultLogger, type WorkerOptions } from '@temporalio/worker';
import { version } from '@temporalio/worker/package.json';

/** Ends the bundle that the build makes. */
export const BUNDLE_STAMP = `// Temporal SDK ${version}\n`;

/** With a codec, the messages of failures are encoded too, since they can quote a command or its output. */
export function withEncodedFailures(converter: DataConverter = {}): DataConverter {
  if (!converter.payloadCodecs?.length || converter.failureConverterPath) return converter;
  return { ...converter, failureConverterPath: require.resolve('../workflows/failure-converter.js') };
}

/** The prebuilt bundle saves seconds at each start. It does not serve another SDK version, or converters in the isolate. */
export async function workflowCode(converter: DataConverter): Promise<Pick<WorkerOptions, 'workflowBundle'>> {
  const prebuilt = readFileSync(require.resolve('#workflow-bundle'), 'utf8');
  const serves =
    prebuilt.endsWith(BUNDLE_STAMP) && !converter.payloadConverterPath && !converter.failureConverterPath;
  return {
    workflowBundle: {
      code: serves ? prebuilt.slice(0, -BUNDLE_STAMP.length) : await bundleWorkflows(converter),
    },
  };
}

export async function bundleWorkflows({
  payloadConverterPath,
  failureConverterPath,
}: DataConverter = {}): Promise<string> {
  const { code } = await bundleWorkflowCode({
    workflowsPath: require.resolve('#workflows'),
    preloadModules: [require.resolve('#shared-protocol')],
    webpackConfigHook: (config) => ({
      ...config,
      externals: [sharedProtocol, config.externals ?? []].flat(),
      // The bundle is published, so its source map has no path of the machine that built it.
      output: { ...config.output, devtoolModuleFilenameTemplate: '[resource-path]' },
      devtool: 'inline-nosources-source-map',
    }),
    workflowInterceptorModules: [
      require.resolve('#workflows/task-boundaries'),
      // It judges payloads by the default converter.
      ...(payloadConverterPath ? [] : [require.resolve('#workflows/unreadable-signals')]),
    ],
    payloadConverterPath,
    failureConverterPath,
    logger: new DefaultLogger('WARN'),
  });
  // For its call-stack view, the SDK captures a stack trace at every promise that a workflow makes, which is much of
  // what a call costs the workflow thread. This turns stack traces off in the isolate. The `status` query tells more.
  return code.replace(/^(?=\/\/# sourceMappingURL=)/m, ';Error.stackTraceLimit = undefined;\n');
}

/**
 * Gives all workflows one copy of protocol/, which holds no state. Otherwise each would load zod and build every
 * schema anew, which would be most of its start and of its memory. The SDK freezes what a preloaded module exports,
 * and a frozen schema does not work, so the build hides the modules behind a global function.
 */
function sharedProtocol({ context = '', request = '' }): Promise<string | undefined> {
  const folder = path.join(require.resolve('#shared-protocol'), '../protocol');
  const name = path.relative(folder, path.resolve(context, request));
  return Promise.resolve(name.startsWith('..') ? undefined : `var dwsProtocol(${JSON.stringify(name)})`);
}
