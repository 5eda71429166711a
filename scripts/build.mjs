// Builds dist/: the package, the keeper as one file, and the workflows bundled so that a worker starts fast.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);

execFileSync(process.execPath, [require.resolve('typescript/bin/tsc')], { stdio: 'inherit' });

if (existsSync('keeper/main.ts'))
  await build({
    entryPoints: ['keeper/main.ts'],
    outfile: 'dist/keeper.cjs',
    bundle: true,
    minify: true,
    platform: 'node',
    target: 'node18',
  });
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);
