import { readFile } from 'node:fs/promises';
import type { MultiLineString, MultiPolygon, Polygon } from 'geojson';
import { feature, mesh } from 'topojson-client';
import type { GeometryCollection, Topology } from 'topojson-specification';
import { packageFile } from '../paths';
import { flatten, type Ring, withWorldCopies } from './antimeridian';

export type Scale = '110m' | '50m' | '10m';

export interface Country {
  name: string;
  polygons: Ring[][];
}

type Atlas = Topology<{ land: GeometryCollection; countries: GeometryCollection<{ name: string }> }>;

export async function readLand(scale: Scale): Promise<MultiPolygon> {
  const atlas = await readAtlas(`land-${scale}`);
  const polygons = feature(atlas, atlas.objects.land).features.flatMap(({ geometry }) =>
    flatPolygons(geometry as Polygon | MultiPolygon),
  );
  return { type: 'MultiPolygon', coordinates: polygons.flatMap(withWorldCopies) };
}

/** The lines that two countries share, which leaves out coasts. */
export async function readBorders(scale: Scale): Promise<MultiLineString> {
  const atlas = await readAtlas(`countries-${scale}`);
  return mesh(atlas, atlas.objects.countries, (a, b) => a !== b);
}

export async function readCountries(scale: Scale): Promise<Country[]> {
  const atlas = await readAtlas(`countries-${scale}`);
  return feature(atlas, atlas.objects.countries).features.map(({ properties, geometry }) => ({
    name: properties.name,
    polygons: flatPolygons(geometry as Polygon | MultiPolygon),
  }));
}

async function readAtlas(name: string): Promise<Atlas> {
  return JSON.parse(await readFile(packageFile(`world-atlas/${name}.json`), 'utf8')) as Atlas;
}

function flatPolygons(geometry: Polygon | MultiPolygon): Ring[][] {
  const polygons = geometry.type === 'Polygon' ? [geometry.coordinates] : geometry.coordinates;
  return (polygons as Ring[][]).map(flatten);
}
