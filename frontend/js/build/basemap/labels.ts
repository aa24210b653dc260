import type { Feature, FeatureCollection, Point } from 'geojson';
import polylabel from 'polylabel';
import { latitudeAt, northing, WORLD_SIZE } from '../../map/mercator';
import type { CountryLabel } from '../../map/tileset';
import type { Ring } from './antimeridian';
import type { Country } from './natural-earth';

/** A country is named once a square of its area would be this wide on screen. */
const MIN_SIDE_PX = 36;

/** Even the smallest are named from here. */
const LATEST_ZOOM = 7;

/** Names that have changed since the data was published, or that it shortens awkwardly. */
const NAMES: Record<string, string> = {
  'Bosnia and Herz.': 'Bosnia and Herzegovina',
  'Central African Rep.': 'Central African Republic',
  'Dem. Rep. Congo': 'DR Congo',
  'Dominican Rep.': 'Dominican Republic',
  'Eq. Guinea': 'Equatorial Guinea',
  eSwatini: 'Eswatini',
  Macedonia: 'North Macedonia',
  'S. Sudan': 'South Sudan',
  Turkey: 'Türkiye',
  'United States of America': 'United States',
  'W. Sahara': 'Western Sahara',
};

export function countryLabels(countries: Country[]): FeatureCollection<Point, CountryLabel> {
  return { type: 'FeatureCollection', features: countries.map(label) };
}

/** At the point of the largest part that is farthest from its edge. */
function label({ name, polygons }: Country): Feature<Point, CountryLabel> {
  const mainland = polygons.reduce((a, b) => (area(b) > area(a) ? b : a));
  const [x = 0, y = 0] = polylabel(projected(mainland), 0.01);
  const sideAtZoom0 = (Math.sqrt(area(projected(mainland))) / 360) * WORLD_SIZE;
  const minZoom = Math.min(Math.log2(MIN_SIDE_PX / sideAtZoom0), LATEST_ZOOM);
  return {
    type: 'Feature',
    geometry: { type: 'Point', coordinates: [x, latitudeAt(y)] },
    properties: { name: NAMES[name] ?? name, minZoom },
  };
}

function projected(polygon: Ring[]): Ring[] {
  return polygon.map((ring) => ring.map(([lon, lat]) => [lon, northing(lat)]));
}

function area([outline = []]: Ring[]): number {
  const doubled = outline.reduce((sum, [x, y], index) => {
    const [nextX, nextY] = outline[index + 1] ?? [x, y];
    return sum + x * nextY - nextX * y;
  }, 0);
  return Math.abs(doubled) / 2;
}
