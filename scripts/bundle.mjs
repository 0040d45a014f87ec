// Replaces the modules in dist/cli by the bundled command, bundle.js, `serve` alone, serve.js, and their launcher, main.js.
// `tsc` alone puts the modules back, so a stale bundle never runs.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { LICENCE_NOTICE, writeLicences } from './licences.mjs';

/** What every start needs, and what Node before 22.12 cannot `require`. The other dependencies load on use. */
const BUNDLED = ['commander', 'cross-spawn', 'jsonc-parser', 'lru-cache', 'zod', 'jose', 'p-limit', 'pidtree'];

/** Only `config/schema.json` shows a key's description, and zod builds a second schema for each. */
const DESCRIPTION = /\.describe\((['"]).*?\1\)/g;

const root = join(import.meta.dirname, '..');
const [sources, outdir] = [join(root, 'src/cli'), join(root, 'dist/cli')];
const { dependencies } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));

/** Gives each module the `import.meta.url` that it has unbundled. */
const moduleUrls = {
  name: 'module-urls',
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const own = JSON.stringify(relative(sources, path).replace(/ts$/, 'js'));
      // The bundle is a function, which cannot contain a hashbang.
      const source = (await readFile(path, 'utf8')).replace(/^#!.*/, '').replace(DESCRIPTION, '');
      return { loader: 'ts', contents: source.replaceAll('import.meta.url', `new URL(${own}, entryUrl).href`) };
    });
  },
};

/** Its formatter is not used, but would be kept for the 300 KB of strings that it builds as it loads. */
const unusedFormatter = {
  name: 'unused-formatter',
  setup({ onResolve }) {
    onResolve({ filter: /^\.\/(impl\/)?(format|edit|string-intern)$/ }, ({ path, resolveDir }) =>
      resolveDir.includes('jsonc-parser') ? { path: join(resolveDir, `${path}.js`), sideEffects: false } : undefined,
    );
  },
};

// CommonJS, because importing a built-in module also loads everything that it would load on use.
const options = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  mainFields: ['module', 'main'],
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  supported: { 'dynamic-import': false },
  logOverride: { 'empty-import-meta': 'error' },
  plugins: [moduleUrls, unusedFormatter],
};

await rm(outdir, { recursive: true, force: true });

// The source stays in memory, so it loses its white space. Names are kept, for stack traces.
const { metafile } = await build({
  ...options,
  entryPoints: { bundle: join(sources, 'main.ts'), serve: join(sources, 'serve-main.ts') },
  outdir,
  banner: { js: `${LICENCE_NOTICE}\n(function (require, entryUrl) {` },
  footer: { js: '})' },
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
});
await writeLicences(metafile, root, outdir);

const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
for (const [file, { inputs }] of Object.entries(metafile.outputs)) {
  // `import { z } from 'zod'` keeps all of zod, which costs every window memory and time.
  if (Object.entries(inputs).some(([path, { bytesInOutput }]) => path.endsWith('locales/fr.js') && bytesInOutput > 0)) {
    throw new Error("The bundle has zod's locales. Import it as: import * as z from 'zod'");
  }
  // One character beyond Latin-1 doubles the memory that V8 needs for the source, and esbuild leaves them in regular expressions.
  const bundle = await readFile(join(root, file), 'utf8');
  await writeFile(join(root, file), bundle.replace(/[\u0080-\uffff]/g, escaped));
}

await build({
  ...options,
  entryPoints: [join(sources, 'launcher.ts')],
  outfile: join(outdir, 'main.js'),
  banner: {
    js: `#!/usr/bin/env node\n'use strict';\nconst entryUrl = require('node:url').pathToFileURL(__filename).href;`,
  },
});
// Starting Node's loader for ES modules would take a tenth of the time. `tsc` undoes this with src/cli/package.json.
await writeFile(join(outdir, 'package.json'), '{ "type": "commonjs" }\n');
