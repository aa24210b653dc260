// Web Mercator from its definition. It shares no code with the map that it checks.

import type { Place } from './fixes';

export interface Camera extends Place {
  zoom: number;
}

export interface Pixel {
  x: number;
  y: number;
}

const WORLD_PX_AT_ZOOM_0 = 512;

export function cameraIn(url: string): Camera {
  const [lon, lat, zoom] = (addressParameter(url, 'at') ?? '').split(',').map(Number);
  if (lon === undefined || lat === undefined || zoom === undefined) throw new Error(`There is no camera in ${url}`);
  return { lon, lat, zoom };
}

export function addressParameter(url: string, name: string): string | null {
  return new URLSearchParams(new URL(url).hash.split('?')[1]).get(name);
}

/** From the top left of a map of this size, on the copy of the world that is nearest to its centre. */
export function project(place: Place, camera: Camera, size: { width: number; height: number }): Pixel {
  const worldPx = WORLD_PX_AT_ZOOM_0 * 2 ** camera.zoom;
  const turns = (place.lon - camera.lon) / 360;
  const northing = (lat: number) => Math.log(Math.tan(Math.PI / 4 + (lat * Math.PI) / 360)) / (2 * Math.PI);
  return {
    x: size.width / 2 + (turns - Math.round(turns)) * worldPx,
    y: size.height / 2 - (northing(place.lat) - northing(camera.lat)) * worldPx,
  };
}

export function distance(a: Pixel, b: Pixel): number {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
