// Natural Earth's 1:10m land, with a point-in-polygon test of its own.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { MultiPolygon } from 'geojson';
import { feature } from 'topojson-client';
import type { GeometryCollection, Topology } from 'topojson-specification';
import type { Place } from './fixes';

const BANDS_PER_DEGREE = 50;

/**
 * Counts the coasts that a ray from the place to the North Pole crosses. That pole is at sea, and such a ray never
 * meets the 180th meridian, where rings are cut. Edges are kept by band of longitude, so a ray tries only a few.
 */
export function landTest(): (place: Place) => boolean {
  const bands = new Map<number, [Place, Place][]>();
  const bandOf = (lon: number) => Math.floor(lon * BANDS_PER_DEGREE);
  for (const ring of coasts()) {
    ring.forEach((to, index) => {
      const from = ring[index - 1];
      if (!from || Math.abs(to.lon - from.lon) > 180) return;
      for (let band = bandOf(Math.min(from.lon, to.lon)); band <= bandOf(Math.max(from.lon, to.lon)); band++) {
        const edges = bands.get(band) ?? [];
        edges.push([from, to]);
        bands.set(band, edges);
      }
    });
  }
  return ({ lon, lat }) => {
    const crosses = ([from, to]: [Place, Place]) =>
      from.lon > lon !== to.lon > lon && from.lat + ((lon - from.lon) / (to.lon - from.lon)) * (to.lat - from.lat) > lat;
    return (bands.get(bandOf(lon)) ?? []).filter(crosses).length % 2 === 1;
  };
}

function coasts(): Place[][] {
  const path = createRequire(import.meta.url).resolve('world-atlas/land-10m.json');
  const atlas = JSON.parse(readFileSync(path, 'utf8')) as Topology<{ land: GeometryCollection }>;
  return feature(atlas, atlas.objects.land)
    .features.flatMap(({ geometry }) => (geometry as MultiPolygon).coordinates.flat())
    .map((ring) => ring.map(([lon = NaN, lat = NaN]) => ({ lon, lat })));
}
