// The layers that stand still. Each is GeoJSON whose features bring their own look.

import type { FeatureCollection } from 'geojson';
import type { ExpressionSpecification, GeoJSONSource, LayerSpecification, Map as MapLibre } from 'maplibre-gl';
import { Photos } from './photos';
import { FONT } from './style';

const PREFIX = 'limna:';
const ARROW = `${PREFIX}arrow`;
const PICK_RADIUS_PX = 5;

/** A feature's properties are `color`, `size` in pixels, `opacity`, and perhaps `label`, `bearing`, `weight` and `photo`. Its id is its row. */
interface Overlay {
  kind: 'shapes' | 'cells' | 'flows' | 'heat' | 'drawn';
  data: FeatureCollection;
  ramp: string[];
  halo: string;
  ink: string;
}

const isSelected: ExpressionSpecification = ['boolean', ['feature-state', 'selected'], false];
const isOfType = (type: string): ExpressionSpecification => ['==', ['geometry-type'], type];

function layersOf(source: string, { kind, ramp, halo, ink }: Overlay, font: string[]): LayerSpecification[] {
  const part = (name: string) => ({ id: `${source}/${name}`, source });
  if (kind === 'heat') {
    const stops = ramp.flatMap((colour, index) => [0.06 + (0.94 * index) / (ramp.length - 1), index === 0 ? `${colour}90` : colour]);
    const colours = ['interpolate', ['linear'], ['heatmap-density'], 0, `${ramp[0] ?? ink}00`, ...stops] as ExpressionSpecification;
    const paint = { 'heatmap-weight': ['get', 'weight'] as ExpressionSpecification, 'heatmap-radius': 14, 'heatmap-opacity': 0.8, 'heatmap-color': colours };
    return [{ ...part('heat'), type: 'heatmap', paint }];
  }
  const color: ExpressionSpecification = ['get', 'color'];
  const size: ExpressionSpecification = ['get', 'size'];
  const opacity: ExpressionSpecification = ['get', 'opacity'];
  const fill = { shapes: 0.3, cells: 0.7, flows: 0, drawn: 0.07 }[kind];
  const arrow = { 'icon-image': ARROW, 'icon-allow-overlap': true, 'icon-ignore-placement': true, 'icon-rotation-alignment': 'map' } as const;
  const arrowPaint = { 'icon-color': ['case', isSelected, ink, color] as ExpressionSpecification, 'icon-opacity': opacity };
  const arrows: LayerSpecification = kind === 'flows'
    ? { ...part('arrows'), type: 'symbol', layout: { ...arrow, 'symbol-placement': 'line-center', 'icon-rotate': 90, 'icon-size': ['+', 0.35, ['/', size, 7]] }, paint: arrowPaint }
    : { ...part('arrows'), type: 'symbol', filter: ['all', isOfType('Point'), ['has', 'bearing']], layout: { ...arrow, 'icon-rotate': ['get', 'bearing'], 'icon-size': ['/', size, 5] }, paint: arrowPaint };
  return [
    { ...part('areas'), type: 'fill', filter: isOfType('Polygon'), paint: { 'fill-color': color, 'fill-opacity': ['*', fill, opacity], 'fill-antialias': false } },
    {
      ...part('lines'),
      type: 'line',
      layout: { 'line-join': 'round', 'line-cap': 'round' },
      paint: {
        'line-color': ['case', isSelected, ink, kind === 'cells' ? halo : color],
        'line-width': ['+', kind === 'cells' ? 0.5 : size, ['case', isSelected, 2, 0]],
        'line-opacity': ['case', isSelected, 1, ['*', 0.85, opacity]],
      },
    },
    {
      ...part('points'),
      type: 'circle',
      filter: ['all', isOfType('Point'), ['!', ['has', 'bearing']]],
      paint: {
        'circle-color': color,
        'circle-radius': size,
        'circle-opacity': ['*', 0.85, opacity],
        'circle-stroke-color': ['case', isSelected, ink, halo],
        'circle-stroke-width': ['case', isSelected, 3, ['>', size, 2.5], 1, 0],
        'circle-stroke-opacity': ['case', isSelected, 1, opacity],
      },
    },
    arrows,
    { ...part('photos'), type: 'symbol', filter: ['has', 'photo'], layout: { 'icon-image': ['get', 'photo'], 'icon-anchor': 'bottom', 'icon-offset': [0, -7], 'icon-padding': 0 }, paint: { 'icon-opacity': opacity } },
    {
      ...part('labels'),
      type: 'symbol',
      filter: ['has', 'label'],
      layout: { 'text-field': ['get', 'label'], 'text-font': font, 'text-size': 11, 'text-variable-anchor': ['left', 'right', 'top'], 'text-radial-offset': 0.9 },
      paint: { 'text-color': ink, 'text-halo-color': halo, 'text-halo-width': 1.2 },
    },
  ];
}

/** It points north. As a distance field, so that it can have any colour. */
function arrowImage(): ImageData {
  const side = 48;
  const image = new ImageData(side, side);
  for (let pixel = 0; pixel < side * side; pixel++) {
    const [across, ahead] = [Math.abs((pixel % side) + 0.5 - side / 2), side / 2 - Math.floor(pixel / side)];
    const distance = Math.max(across * 0.92 + (ahead - 17) * 0.39, -across * 0.45 - (ahead + 7) * 0.89);
    image.data[4 * pixel + 3] = 255 * (0.75 - distance / 16);
  }
  return image;
}

export class Overlays {
  private readonly overlays = new Map<string, Overlay>();
  private readonly photos: Photos;
  private order: string[] = [];
  private selected: { source: string; id: number } | undefined;
  /** The layers of each source that the style has. None while there is no style to add to. */
  private added: Map<string, { look: string; ids: string[] }> | undefined;

  constructor(private readonly map: MapLibre) {
    this.photos = new Photos(map);
    map.on('webglcontextlost', () => { this.forget(); });
    map.on('style.load', () => { this.restore(); });
  }

  /** `json` is an `Overlay`, or empty to take it away. */
  set(key: string, json: string): void {
    if (json === '') this.overlays.delete(PREFIX + key);
    else this.overlays.set(PREFIX + key, JSON.parse(json) as Overlay);
    this.photos.take(key, this.overlays.get(PREFIX + key)?.data);
    this.show(PREFIX + key);
  }

  /** The lowest first. */
  setOrder(keys: string[]): void {
    this.order = keys.map((key) => PREFIX + key);
    for (const id of this.layerIds()) this.map.moveLayer(id);
  }

  /** No key selects nothing. */
  select(key: string | undefined, row: number): void {
    this.mark(false);
    this.selected = key === undefined ? undefined : { source: PREFIX + key, id: row };
    this.mark(true);
  }

  /** The key and row of the topmost feature at a pixel, or nothing. */
  featureAt(x: number, y: number): string[] {
    const layers = this.layerIds();
    const box: [[number, number], [number, number]] = [[x - PICK_RADIUS_PX, y - PICK_RADIUS_PX], [x + PICK_RADIUS_PX, y + PICK_RADIUS_PX]];
    const feature = layers.length > 0 ? this.map.queryRenderedFeatures(box, { layers }).find(({ id }) => id !== undefined) : undefined;
    return feature ? [feature.source.slice(PREFIX.length), String(feature.id)] : [];
  }

  /** The style is gone, or about to be. */
  forget(): void {
    this.added = undefined;
  }

  private layerIds(): string[] {
    return this.order.flatMap((source) => this.added?.get(source)?.ids ?? []);
  }

  private mark(selected: boolean): void {
    if (this.selected && this.added?.has(this.selected.source)) this.map.setFeatureState(this.selected, { selected });
  }

  /** After a lost context the style comes back with what it had, which may be out of date. */
  private restore(): void {
    const { layers, sources } = this.map.getStyle();
    for (const { id } of layers.filter(({ id }) => id.startsWith(PREFIX))) this.map.removeLayer(id);
    for (const id of Object.keys(sources).filter((id) => id.startsWith(PREFIX))) this.map.removeSource(id);
    if (!this.map.hasImage(ARROW)) this.map.addImage(ARROW, arrowImage(), { sdf: true, pixelRatio: 2 });
    this.added = new Map();
    for (const source of this.overlays.keys()) this.show(source);
  }

  /** A style with a server for its glyphs has only its own fonts. */
  private font(): string[] {
    const fonts = this.map.getGlyphs() ? this.map.getLayersOrder().filter((id) => this.map.getLayer(id)?.type === 'symbol').map((id): unknown => this.map.getLayoutProperty(id, 'text-font')) : [];
    return fonts.find((font): font is string[] => Array.isArray(font) && font.every((name) => typeof name === 'string')) ?? FONT;
  }

  private show(source: string): void {
    if (!this.added) return;
    const [overlay, known] = [this.overlays.get(source), this.added.get(source)];
    const look = JSON.stringify({ ...overlay, data: null });
    if (overlay && known?.look === look) {
      void this.map.getSource<GeoJSONSource>(source)?.setData(overlay.data);
      return;
    }
    for (const id of known?.ids ?? []) this.map.removeLayer(id);
    if (this.added.delete(source)) this.map.removeSource(source);
    if (!overlay) return;
    const layers = layersOf(source, overlay, this.font());
    this.map.addSource(source, { type: 'geojson', data: overlay.data, maxzoom: 20 });
    for (const layer of layers) this.map.addLayer(layer);
    this.added.set(source, { look, ids: layers.map(({ id }) => id) });
    for (const id of this.layerIds()) this.map.moveLayer(id);
    this.mark(true);
  }
}
