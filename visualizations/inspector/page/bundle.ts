import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

await build({
  absWorkingDir: fileURLToPath(new URL('../../../', import.meta.url)),
  entryPoints: { page: 'visualizations/inspector/page/main.tsx' },
  outdir: 'dist/visualizations/inspector',
  bundle: true,
  minify: true,
  target: 'es2023',
  loader: { '.svg': 'text' },
  banner: { js: '/*! Includes Preact, (c) Jason Miller, under the MIT licence. */' },
});
