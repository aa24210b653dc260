import { readFile, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build, type BuildOptions } from 'esbuild';
import { fontFaces } from './font-faces';
import { packageFile, SOURCE_DIR } from './paths';

export async function writeBundles(outDir: string): Promise<void> {
  // Flat, because the map finds its worker and its tiles relative to its own chunk.
  const outdir = join(outDir, 'js');
  if (outdir === resolve(SOURCE_DIR)) throw new Error('The output would replace the sources. Choose another folder.');
  // Chunks are named by their content, so old ones would pile up.
  await rm(outdir, { recursive: true, force: true });

  const common: BuildOptions = {
    absWorkingDir: SOURCE_DIR,
    bundle: true,
    minify: true,
    format: 'esm',
    // Safari stands for WebKitGTK, which the desktop app uses.
    target: ['chrome111', 'firefox115', 'safari16.4'],
  };
  const styles = await readFile(join(SOURCE_DIR, 'bridge.css'), 'utf8');
  await Promise.all([
    build({ ...common, outdir, entryPoints: ['bridge.ts'], splitting: true }),
    build({ ...common, outdir, entryPoints: ['sign-in.ts'], format: 'iife' }),
    build({
      ...common,
      outdir,
      entryPoints: { start: 'start.ts', desktop: 'desktop.ts', 'map-worker': packageFile('maplibre-gl/dist/maplibre-gl-worker.mjs') },
    }),
    build({
      ...common,
      outfile: join(outdir, 'bridge.css'),
      stdin: { contents: styles + (await fontFaces()), loader: 'css', resolveDir: SOURCE_DIR },
      loader: { '.woff2': 'file' },
    }),
  ]);
}
