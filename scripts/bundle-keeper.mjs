// Bundles the keeper as one file, in which each `import()` is a chunk that stays a string until it is needed.
// Merely parsing the libraries for MCP, skills and archives would slow every start, and stay in every keeper's memory.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { build, transformSync } from 'esbuild';

/** The MCP SDK imports a schema validator that the keeper never uses. */
const withoutAjv = {
  name: 'without-ajv',
  setup: ({ onLoad }) =>
    onLoad({ filter: /sdk.*ajv-provider\.js$/ }, () => ({ contents: 'export let AjvJsonSchemaValidator;' })),
};

/** Its source becomes the head of the file. */
function run(chunks) {
  const loaded = {};
  function load(name) {
    if (!(name in chunks)) return require(name);
    if (!loaded[name]) {
      const chunk = require('node:vm').compileFunction(chunks[name], ['module', 'require'], {
        filename: name,
      });
      chunk((loaded[name] = { exports: {} }), load);
    }
    return loaded[name].exports;
  }
  load('./main.js');
}

/** Gives esbuild's account of what went into the file. */
export async function bundleKeeper(outfile, plugins = []) {
  const options = { minify: true, platform: 'node', target: 'node18' };
  const { outputFiles, metafile } = await build({
    ...options,
    entryPoints: ['keeper/main.ts'],
    outdir: 'chunks',
    bundle: true,
    // Only ES modules can be split.
    format: 'esm',
    splitting: true,
    write: false,
    metafile: true,
    plugins: [withoutAjv, ...plugins],
  });
  const asCommonJs = { ...options, format: 'cjs', supported: { 'dynamic-import': false } };
  const chunks = outputFiles.map(({ path: file, text }) => [
    `./${path.basename(file)}`,
    transformSync(text, asCommonJs).code,
  ]);
  writeFileSync(
    outfile,
    `'use strict';\n(${run})(${JSON.stringify(Object.fromEntries(chunks), null, 1)});\n`,
  );
  return metafile;
}
