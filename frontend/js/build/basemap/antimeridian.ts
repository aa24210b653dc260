// world-atlas is drawn on a sphere: a ring may step from 180° to -180°, or circle the South Pole.
// On a flat map each such step would be a streak across the world.

export type Ring = [lon: number, lat: number][];

/** How far past ±180° land continues, so that a cut edge is never drawn as coast. */
const OVERLAP = 10;

/** The polygon with continuous longitudes, which may pass ±180°. */
export function flatten(polygon: Ring[]): Ring[] {
  const isPole = (ring: Ring) => ring.every(([, lat]) => lat < -89);
  return polygon
    .filter((ring) => !isPole(ring))
    .map(unwrap)
    .map((ring) => (laps(ring) === 0 ? centred(ring) : closedOverPole(ring)));
}

/** The polygon and, where it passes one side of the world, its copy on the other. */
export function withWorldCopies(polygon: Ring[]): Ring[][] {
  const [west, east] = longitudeRange(polygon[0] ?? []);
  if (east - west >= 360) return [polygon];
  const shifts = [0, ...(east >= 180 ? [-360] : []), ...(west <= -180 ? [360] : [])];
  return shifts.map((degrees) => polygon.map((ring) => shifted(ring, degrees)));
}

function unwrap(ring: Ring): Ring {
  let previous = ring[0]?.[0] ?? 0;
  return ring.map(([lon, lat]) => {
    previous = lon - 360 * Math.round((lon - previous) / 360);
    return [previous, lat];
  });
}

function laps(unwrapped: Ring): number {
  return Math.round(((unwrapped.at(-1)?.[0] ?? 0) - (unwrapped[0]?.[0] ?? 0)) / 360);
}

function centred(ring: Ring): Ring {
  const [west, east] = longitudeRange(ring);
  return shifted(ring, -360 * Math.round((west + east) / 720));
}

function closedOverPole(ring: Ring): Ring {
  const lap = centred(laps(ring) > 0 ? ring : ring.toReversed());
  const coast = [-360, 0, 360]
    .flatMap((degrees) => shifted(lap, degrees))
    .filter(([lon]) => Math.abs(lon) <= 180 + OVERLAP);
  const [west, east] = longitudeRange(coast);
  return [[west, -90], ...coast, [east, -90], [west, -90]];
}

function shifted(ring: Ring, degrees: number): Ring {
  return ring.map(([lon, lat]) => [lon + degrees, lat]);
}

function longitudeRange(ring: Ring): [west: number, east: number] {
  let [west, east] = [Infinity, -Infinity];
  for (const [lon] of ring) [west, east] = [Math.min(west, lon), Math.max(east, lon)];
  return [west, east];
}
