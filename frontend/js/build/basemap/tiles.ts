import { GeoJSONVT } from '@maplibre/geojson-vt';
import { fromGeojsonVt } from '@maplibre/vt-pbf';
import type { GeoJSON } from 'geojson';
import { DEEPEST_TILE_ZOOM, type TileLayer } from '../../map/tileset';
import { coastOf } from './coast';
import { countryLabels } from './labels';
import { readBorders, readCountries, readLand, type Scale } from './natural-earth';

interface Level {
  scale: Scale;
  zooms: number[];
  /** Grid steps along a tile's side. */
  extent: number;
}

const LEVELS: Level[] = [
  { scale: '110m', zooms: [0, 1], extent: 4096 },
  { scale: '50m', zooms: [2, 3], extent: 4096 },
  // Steps of at most 80 m, finer than the data, since every deeper zoom is drawn from these.
  { scale: '10m', zooms: [DEEPEST_TILE_ZOOM], extent: 32768 },
];

/** Yields every tile, even an empty one, so that the map never asks for a missing file. */
export async function* cutTiles(): AsyncGenerator<{ path: string; bytes: Uint8Array }> {
  const countries = countryLabels(await readCountries('50m'));
  for (const { scale, zooms, extent } of LEVELS) {
    const land = await readLand(scale);
    const layers: Record<TileLayer, GeoJSON> = {
      land,
      coast: coastOf(land),
      borders: await readBorders(scale),
      countries,
    };
    const options = { extent, buffer: extent / 64, maxZoom: DEEPEST_TILE_ZOOM, tolerance: 2, wrap: false };
    const indexes = Object.entries(layers).map(([name, data]) => [name, new GeoJSONVT(data, options)] as const);
    for (const [z, x, y] of addresses(zooms)) {
      const tile = indexes.map(([name, index]) => [name, index.getTile(z, x, y) ?? { features: [] }] as const);
      yield { path: `${z}/${x}/${y}.pbf`, bytes: fromGeojsonVt(Object.fromEntries(tile), { version: 2, extent }) };
    }
  }
}

function* addresses(zooms: number[]): Generator<[z: number, x: number, y: number]> {
  for (const z of zooms) {
    for (let x = 0; x < 2 ** z; x++) {
      for (let y = 0; y < 2 ** z; y++) yield [z, x, y];
    }
  }
}
