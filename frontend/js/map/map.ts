import { GPUInitializationError, Map as MapLibre, ScaleControl, setWorkerUrl } from 'maplibre-gl';
import { fittingCamera, type Size } from './fit';
import { followWithGraticule } from './graticule';
import { clampLatitude } from './mercator';
import { applyTheme, basemapStyle, MAX_ZOOM } from './style';

/** `x` and `y` are CSS pixels in the container. A drag ends without a click. */
export type PointerListener = (kind: 'move' | 'leave' | 'click', x: number, y: number) => void;

/** A move with an argument that is not finite is ignored. */
export interface MapHandle {
  /** Centre longitude, centre latitude, zoom, and width and height in CSS pixels. */
  camera(): Float64Array;
  jumpTo(lon: number, lat: number, zoom: number): void;
  /** To cross the antimeridian, `east` may exceed 180. */
  fitBounds(west: number, south: number, east: number, north: number, paddingPx: number, animate: boolean): void;
  zoomBy(delta: number): void;
  setDark(dark: boolean): void;
  /** An empty string restores the default. */
  setCursor(cursor: string): void;
  destroy(): void;
}

const FLIGHT_MS = 700;
const ZOOM_MS = 200;

setWorkerUrl(new URL('map-worker.js', import.meta.url).href);

export function mountMap(
  container: HTMLElement,
  dark: boolean,
  onCamera: () => void,
  onPointer: PointerListener,
): MapHandle {
  const map = flatMap(container, dark);
  const canvas = map.getCanvas();
  let destroyed = false;
  let styleLoaded = false;
  let wantsDark = dark;
  let reportedView = '';
  let zoomTarget: number | undefined;

  // Read from the canvas, because the container may already have a size that is not drawn yet.
  const size = (): Size => [parseFloat(canvas.style.width), parseFloat(canvas.style.height)];
  const camera = () => Float64Array.of(...map.getCenter().toArray(), map.getZoom(), ...size());
  const canMove = (...values: number[]) => !destroyed && values.every(Number.isFinite);

  const subscriptions = [
    map.on('render', () => {
      const view = [...camera(), devicePixelRatio].join();
      if (view === reportedView) return;
      reportedView = view;
      onCamera();
    }),
    map.on('mousemove', ({ point }) => { onPointer('move', point.x, point.y); }),
    map.on('mouseout', ({ point }) => { onPointer('leave', point.x, point.y); }),
    map.on('click', ({ point }) => { onPointer('click', point.x, point.y); }),
    map.on('moveend', () => { zoomTarget = undefined; }),
    map.on('load', () => { container.dataset.basemap = 'ready'; }),
    map.on('style.load', () => {
      if (styleLoaded) return;
      styleLoaded = true;
      if (wantsDark !== dark) applyTheme(map, wantsDark);
      followWithGraticule(map);
    }),
  ];

  return {
    camera,
    jumpTo(lon, lat, zoom) {
      if (canMove(lon, lat, zoom)) map.jumpTo({ center: [lon, clampLatitude(lat)], zoom });
    },
    fitBounds(west, south, east, north, paddingPx, animate) {
      if (!canMove(west, south, east, north, paddingPx)) return;
      // A panel may have opened in this very frame, before MapLibre has noticed.
      const [width, height] = size();
      if (width !== container.clientWidth || height !== container.clientHeight) map.resize();
      const target = fittingCamera([west, south, east, north], size(), paddingPx);
      if (animate) map.flyTo({ ...target, duration: FLIGHT_MS });
      else map.jumpTo(target);
    },
    zoomBy(delta) {
      if (!canMove(delta)) return;
      // Quick presses add up, though each interrupts the animation of the one before.
      const zoom = Math.min((zoomTarget ?? map.getZoom()) + delta, MAX_ZOOM);
      map.easeTo({ zoom, duration: ZOOM_MS });
      if (map.isMoving()) zoomTarget = zoom;
    },
    setDark(dark) {
      if (destroyed || dark === wantsDark) return;
      wantsDark = dark;
      if (styleLoaded) applyTheme(map, dark);
    },
    setCursor(cursor) {
      canvas.style.cursor = cursor;
    },
    destroy() {
      if (destroyed) return;
      destroyed = true;
      for (const subscription of subscriptions) subscription.unsubscribe();
      // MapLibre logs errors that nobody listens to, such as those of tiles that were still loading.
      map.on('error', () => undefined);
      map.remove();
      delete container.dataset.basemap;
    },
  };
}

/** Never rotated or tilted, so that centre, zoom and size are all an overlay needs to place a point. */
function flatMap(container: HTMLElement, dark: boolean): MapLibre {
  let map: MapLibre;
  try {
    map = new MapLibre({
      container,
      style: basemapStyle(dark),
      center: [10, 25],
      zoom: 1,
      minZoom: 0,
      maxZoom: MAX_ZOOM,
      maxPitch: 0,
      dragRotate: false,
      touchPitch: false,
      attributionControl: { compact: false, customAttribution: 'Natural Earth' },
    });
  } catch (cause) {
    if (!(cause instanceof GPUInitializationError)) throw cause;
    throw new Error(
      'The map needs WebGL 2, which is not available here. Turn on hardware acceleration, or try another browser.',
      { cause },
    );
  }
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  map.addControl(new ScaleControl({ unit: 'metric' }), 'bottom-left');
  return map;
}
