// Bundles the page into dist/dashboard, beside the licences of the packages that the bundle contains.
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '../..');
const outdir = join(root, 'dist/dashboard');

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['main.tsx', 'style.css'].map((file) => ({ in: join(import.meta.dirname, file), out: 'dashboard' })),
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  metafile: true,
  banner: { js: '/* The licences of the bundled packages are in licences.txt. */' },
});
for (const file of ['index.html', 'icon.svg']) await copyFile(join(import.meta.dirname, file), join(outdir, file));

const folders = new Set(Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/[^/]+/.exec(path) ?? []));
const licences = Array.from(folders, async (folder) => {
  return `# ${folder.split('/').at(-1)}\n\n${await readFile(join(root, folder, 'LICENSE'), 'utf8')}`;
});
await writeFile(join(outdir, 'licences.txt'), (await Promise.all(licences)).join('\n'));
