/** The world's width in CSS pixels at zoom 0. */
export const WORLD_SIZE = 512;

const MAX_LATITUDE = 85.051129;
const RADIANS_PER_DEGREE = Math.PI / 180;

export function clampLatitude(latitude: number): number {
  return Math.max(-MAX_LATITUDE, Math.min(MAX_LATITUDE, latitude));
}

/** Distance north of the equator on the map, in the map length of one degree of longitude. */
export function northing(latitude: number): number {
  return Math.asinh(Math.tan(clampLatitude(latitude) * RADIANS_PER_DEGREE)) / RADIANS_PER_DEGREE;
}

export function latitudeAt(northing: number): number {
  return Math.atan(Math.sinh(northing * RADIANS_PER_DEGREE)) / RADIANS_PER_DEGREE;
}
