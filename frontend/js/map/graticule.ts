// Meridians and parallels, made for the area in view: at street zoom a whole world of them would be millions.

import type { MultiLineString, Position } from 'geojson';
import type { GeoJSONSource, Map as MapLibre } from 'maplibre-gl';
import type { Bounds } from './fit';
import { clampLatitude, WORLD_SIZE } from './mercator';
import { GRATICULE_SOURCE } from './style';

const MIN_SPACING_PX = 110;

/** In degrees, finest first. Each divides 360, so that copies of the world line up. */
const STEPS = [...[1e-5, 1e-4, 1e-3, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]), 10, 15];
const COARSEST_STEP = 30;

/** Keeps the graticule in step with the camera. Only the offline style has one. */
export function followWithGraticule(map: MapLibre): void {
  let drawn: { step: number; area: Bounds } | undefined;
  const update = () => {
    const bounds = map.getBounds();
    const view: Bounds = [
      bounds.getWest(),
      clampLatitude(bounds.getSouth()),
      bounds.getEast(),
      clampLatitude(bounds.getNorth()),
    ];
    const step = stepAt(map.getZoom());
    if (drawn?.step === step && contains(drawn.area, view)) return;
    drawn = { step, area: withMargin(view) };
    void map.getSource<GeoJSONSource>(GRATICULE_SOURCE)?.setData(lines(drawn.area, step));
  };
  map.on('move', update);
  map.on('style.load', () => {
    drawn = undefined;
    update();
  });
}

function stepAt(zoom: number): number {
  const pixelsPerDegree = (WORLD_SIZE * 2 ** zoom) / 360;
  return STEPS.find((step) => step * pixelsPerDegree >= MIN_SPACING_PX) ?? COARSEST_STEP;
}

function contains(outer: Bounds, inner: Bounds): boolean {
  return outer[0] <= inner[0] && outer[1] <= inner[1] && outer[2] >= inner[2] && outer[3] >= inner[3];
}

/** A further view on each side, so that panning seldom needs new lines. */
function withMargin([west, south, east, north]: Bounds): Bounds {
  const [width, height] = [east - west, north - south];
  return [west - width, clampLatitude(south - height), east + width, clampLatitude(north + height)];
}

function lines([west, south, east, north]: Bounds, step: number): MultiLineString {
  // At most once round the world: MapLibre repeats it, and a line drawn twice is darker.
  const from = west - 360 * Math.round(west / 360);
  const to = from + Math.min(east - west, 360);
  const meridians = multiples(step, from, to).map((lon): Position[] => [[lon, south], [lon, north]]);
  const parallels = multiples(step, south, north).map((lat): Position[] => [[from, lat], [to, lat]]);
  return { type: 'MultiLineString', coordinates: [...meridians, ...parallels] };
}

function multiples(step: number, from: number, below: number): number[] {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.ceil(below / step) - first }, (_, index) => (first + index) * step);
}
