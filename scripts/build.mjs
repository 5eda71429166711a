// Builds dist/: the package, the keeper as one file, and the workflows bundled so that a worker starts fast.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);

const tsc = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc')], { stdio: 'inherit' });
if (tsc.status !== 0) process.exit(1);
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);

/** The MCP SDK imports a schema validator that the keeper never uses. Merely parsing it costs each keeper 5 MB. */
const withoutAjv = {
  name: 'without-ajv',
  setup: ({ onLoad }) =>
    onLoad({ filter: /sdk.*ajv-provider\.js$/ }, () => ({ contents: 'export let AjvJsonSchemaValidator;' })),
};

await build({
  entryPoints: ['keeper/main.ts'],
  outfile: 'dist/keeper.cjs',
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node18',
  plugins: [withoutAjv],
});

// The bash parser is published as ES modules only, which jest cannot require, in our tests or in a user's.
await build({
  entryPoints: ['unbash'],
  outfile: 'dist/unbash.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20',
  banner: { js: `/*! unbash\n${readFileSync('node_modules/unbash/LICENSE', 'utf8')}*/` },
});

const { BUNDLE_STAMP } = require('../dist/workers/workflow-code.js');
const { code } = await bundleWorkflowCode({
  workflowsPath: require.resolve('#workflows'),
  workflowInterceptorModules: [require.resolve('#workflow-interceptors')],
  logger: new DefaultLogger('WARN'),
});
// For its call-stack view, the SDK captures a stack trace at every promise that a workflow makes, which is much of
// what a call costs the workflow thread. This turns stack traces off in the isolate. The `status` query tells more.
const fast = code.replace(/^(?=\/\/# sourceMappingURL=)/m, ';Error.stackTraceLimit = undefined;\n');
writeFileSync('dist/workflow-bundle.js', fast + BUNDLE_STAMP);
