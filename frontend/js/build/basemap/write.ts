import { createHash } from 'node:crypto';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { BASEMAP_FOLDER } from '../../map/tileset';
import { packageFile, SOURCE_DIR } from '../paths';
import { cutTiles } from './tiles';

/** The manifest stands for the data, which changes only with its version. */
const PACKAGE_INPUTS = [
  'world-atlas/package.json',
  'topojson-client',
  'polylabel',
  '@maplibre/geojson-vt',
  '@maplibre/vt-pbf',
];

/** Does nothing if `outDir` holds a basemap made from the same inputs. */
export async function writeBasemap(outDir: string): Promise<void> {
  const folder = join(outDir, BASEMAP_FOLDER);
  const stamp = join(folder, 'inputs.sha256');
  const digest = await inputsDigest();
  if (digest === (await readFile(stamp, 'utf8').catch(() => ''))) return;

  await rm(folder, { recursive: true, force: true });
  for await (const { path, bytes } of cutTiles()) {
    const file = join(folder, path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, bytes);
  }
  // Last, so that an interrupted build is done again.
  await writeFile(stamp, digest);
}

async function inputsDigest(): Promise<string> {
  const here = join(SOURCE_DIR, 'build', 'basemap');
  const files = [
    ...(await readdir(here)).sort().map((name) => join(here, name)),
    ...['tileset.ts', 'mercator.ts'].map((name) => join(SOURCE_DIR, 'map', name)),
    ...PACKAGE_INPUTS.map(packageFile),
  ];
  const hash = createHash('sha256');
  for (const file of files) hash.update(await readFile(file));
  return hash.digest('hex');
}
