import { GPUInitializationError, Map as MapLibre, type MapMouseEvent, ScaleControl, setWorkerUrl } from 'maplibre-gl';
import { styleOf } from './basemaps';
import { type Film, filmOf } from './film';
import { fittingCamera, type Size } from './fit';
import { followWithGraticule } from './graticule';
import { clampLatitude } from './mercator';
import { Overlays } from './overlays';
import { MAX_ZOOM, offlineStyle } from './style';

type PointerKind = 'move' | 'leave' | 'down' | 'up' | 'click' | 'double' | 'drag';

/** `x` and `y` are CSS pixels in the container. A drag ends without a click. True keeps the map from panning or zooming. */
export type PointerListener = (kind: PointerKind, x: number, y: number) => boolean;

/** A move with an argument that is not finite is ignored. */
export interface MapHandle {
  /** Centre longitude, centre latitude, zoom, and width and height in CSS pixels. */
  camera(): Float64Array;
  jumpTo(lon: number, lat: number, zoom: number): void;
  /** Does nothing while the map is moving. */
  centerOn(lon: number, lat: number): void;
  /** To cross the antimeridian, `east` may exceed 180. */
  fitBounds(west: number, south: number, east: number, north: number, paddingPx: number, animate: boolean): void;
  zoomBy(delta: number): void;
  /** Rejects with the reason if it cannot be had, and then shows the offline one. */
  setBasemap(choice: string, dark: boolean): Promise<void>;
  /** What stands still on the map. */
  readonly overlays: Overlays;
  film(): Film;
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
  const overlays = new Overlays(map);
  let destroyed = false;
  let shownBasemap = ['', dark].join();
  let isPressed = false;
  let reportedView = '';
  let zoomTarget: number | undefined;

  // Read from the canvas, because the container may already have a size that is not drawn yet.
  const size = (): Size => [parseFloat(canvas.style.width), parseFloat(canvas.style.height)];
  const camera = () => Float64Array.of(...map.getCenter().toArray(), map.getZoom(), ...size());
  const canMove = (...values: number[]) => !destroyed && values.every(Number.isFinite);
  const tell = (kind: PointerKind) => (event: MapMouseEvent) => {
    if ((kind !== 'down' || event.originalEvent.button === 0) && onPointer(kind, event.point.x, event.point.y)) event.preventDefault();
  };

  const subscriptions = [
    map.on('render', () => {
      const view = [...camera(), devicePixelRatio].join();
      if (view === reportedView) return;
      reportedView = view;
      onCamera();
    }),
    map.on('mousemove', tell('move')),
    map.on('mouseout', tell('leave')),
    map.on('mousedown', tell('down')),
    // A jump would end the drag that may be about to begin.
    map.on('mousedown', () => { isPressed = true; }),
    map.on('click', tell('click')),
    map.on('dblclick', tell('double')),
    map.on('dragstart', () => onPointer('drag', 0, 0)),
    map.on('moveend', () => { zoomTarget = undefined; }),
    map.on('load', () => { container.dataset.basemap = 'ready'; }),
  ];
  // The button may be let go beside the map.
  const release = ({ clientX, clientY }: MouseEvent) => {
    const { left, top } = container.getBoundingClientRect();
    isPressed = false;
    onPointer('up', clientX - left, clientY - top);
  };
  addEventListener('mouseup', release);
  followWithGraticule(map);

  return {
    camera,
    jumpTo(lon, lat, zoom) {
      if (canMove(lon, lat, zoom)) map.jumpTo({ center: [lon, clampLatitude(lat)], zoom });
    },
    centerOn(lon, lat) {
      if (canMove(lon, lat) && !map.isMoving() && !isPressed) map.jumpTo({ center: [lon, clampLatitude(lat)] });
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
    async setBasemap(choice, dark) {
      const wanted = [choice, dark].join();
      if (wanted === shownBasemap) return;
      shownBasemap = wanted;
      let style = offlineStyle(dark);
      try {
        style = await styleOf(choice, dark);
      } finally {
        if (!destroyed && shownBasemap === wanted) {
          overlays.forget();
          map.setStyle(style, { diff: false });
        }
      }
    },
    overlays,
    film: () => filmOf(map),
    setCursor(cursor) {
      canvas.style.cursor = cursor;
    },
    destroy() {
      if (destroyed) return;
      destroyed = true;
      for (const subscription of subscriptions) subscription.unsubscribe();
      removeEventListener('mouseup', release);
      overlays.forget();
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
      style: offlineStyle(dark),
      center: [10, 25],
      zoom: 1,
      minZoom: 0,
      maxZoom: MAX_ZOOM,
      maxPitch: 0,
      dragRotate: false,
      touchPitch: false,
      attributionControl: { compact: false },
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
