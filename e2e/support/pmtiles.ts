// A PMTiles file of one tile, from the format's specification.

import { GeoJSONVT } from '@maplibre/geojson-vt';
import { fromGeojsonVt } from '@maplibre/vt-pbf';
import type { GeoJSON } from 'geojson';
import { PNG } from 'pngjs';
import type { Rgb } from './picture';

const HEADER_BYTES = 127;
const [UNCOMPRESSED, VECTOR, RASTER] = [1, 1, 2];

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)];
}

function archive(tile: Uint8Array, type: number, metadata: object): Buffer {
  const [directory, json] = [Buffer.from([1, 0, 1, ...varint(tile.length), 1]), Buffer.from(JSON.stringify(metadata))];
  const [header, jsonAt] = [Buffer.alloc(HEADER_BYTES), HEADER_BYTES + directory.length];
  header.write('PMTiles\x03');
  const numbers = [HEADER_BYTES, directory.length, jsonAt, json.length, jsonAt + json.length, 0, jsonAt + json.length, tile.length, 1, 1, 1];
  numbers.forEach((number, at) => header.writeBigUInt64LE(BigInt(number), 8 + 8 * at));
  header.set([1, UNCOMPRESSED, UNCOMPRESSED, type], 96);
  [-180, -85, 180, 85].forEach((degrees, at) => header.writeInt32LE(degrees * 1e7, 102 + 4 * at));
  return Buffer.concat([header, directory, json, tile]);
}

export function rasterWorld(color: Rgb, attribution: string): Buffer {
  const image = new PNG({ width: 256, height: 256 });
  image.data.fill(Buffer.from([...color, 255]));
  return archive(PNG.sync.write(image), RASTER, { attribution });
}

export function vectorWorld(layers: Record<string, GeoJSON>, attribution: string): Buffer {
  const tiles = Object.entries(layers).map(([name, data]) => [name, new GeoJSONVT(data, {}).getTile(0, 0, 0) ?? { features: [] }] as const);
  const metadata = { attribution, vector_layers: Object.keys(layers).map((id) => ({ id })) };
  return archive(fromGeojsonVt(Object.fromEntries(tiles), { version: 2, extent: 4096 }), VECTOR, metadata);
}
