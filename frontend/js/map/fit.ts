import { latitudeAt, northing, WORLD_SIZE } from './mercator';

const MAX_FIT_ZOOM = 15;

export type Bounds = readonly [west: number, south: number, east: number, north: number];
export type Size = readonly [width: number, height: number];

/** The camera that shows `bounds`. MapLibre's own gives up when the padding exceeds the map. */
export function fittingCamera(
  [west, south, east, north]: Bounds,
  [width, height]: Size,
  padding: number,
): { center: [number, number]; zoom: number } {
  const across = east >= west ? east - west : east + 360 - west;
  const [bottom, top] = [northing(south), northing(north)];
  const zoomToFit = (degrees: number, pixels: number) => {
    const room = Math.max(pixels - 2 * padding, pixels / 2);
    return Math.log2(room / ((degrees / 360) * WORLD_SIZE));
  };
  return {
    center: [west + across / 2, latitudeAt((bottom + top) / 2)],
    zoom: Math.min(zoomToFit(across, width), zoomToFit(Math.abs(top - bottom), height), MAX_FIT_ZOOM),
  };
}
