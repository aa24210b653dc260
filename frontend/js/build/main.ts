// npm run build -- OUT_DIR: writes js/, basemap/ and icons.svg there, and leaves everything else alone.

import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { writeBasemap } from './basemap/write';
import { writeBundles } from './bundles';
import { writeIconSprite } from './icon-sprite';

const [argument, ...extra] = process.argv.slice(2);
if (!argument || extra.length > 0) {
  console.error('Usage: npm run build -- OUT_DIR');
  process.exit(2);
}

// npm runs scripts in the package's folder, but the path was typed in the caller's.
const outDir = resolve(process.env.INIT_CWD ?? '.', argument);
await mkdir(outDir, { recursive: true });
await Promise.all([writeBundles(outDir), writeIconSprite(outDir), writeBasemap(outDir)]);
