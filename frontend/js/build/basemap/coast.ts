import type { MultiLineString, MultiPolygon, Position } from 'geojson';

/** MapLibre warns of lines with more than about 6,500 points. */
const MAX_LINE_POINTS = 2000;

/** The land's outline, without the cuts that the data still has along the antimeridian. */
export function coastOf(land: MultiPolygon): MultiLineString {
  return { type: 'MultiLineString', coordinates: land.coordinates.flat().flatMap(stretches) };
}

function stretches(ring: Position[]): Position[][] {
  let line: Position[] = [];
  const lines = [line];
  for (const point of ring) {
    const previous = line.at(-1);
    if (previous && onAntimeridian(previous) && onAntimeridian(point)) lines.push((line = []));
    else if (previous && line.length === MAX_LINE_POINTS) lines.push((line = [previous]));
    line.push(point);
  }
  return lines.filter(({ length }) => length > 1);
}

function onAntimeridian([lon = 0]: Position): boolean {
  return Math.abs(Math.abs(lon) - 180) < 1e-6;
}
