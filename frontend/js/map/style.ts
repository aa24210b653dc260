import type { LayerSpecification, StyleSpecification } from 'maplibre-gl';
import { BASEMAP_FOLDER, DEEPEST_TILE_ZOOM, type TileLayer } from './tileset';

export const GRATICULE_SOURCE = 'graticule';
export const MAX_ZOOM = 22;
export const FONT = ['Inter Variable'];

const LIGHT = {
  water: '#e4ebf1',
  land: '#fafaf8',
  coast: '#bfcbd7',
  border: '#d3d4d6',
  graticule: 'rgba(60, 90, 125, 0.08)',
  label: '#6e7683',
};

const DARK: typeof LIGHT = {
  water: '#0d1117',
  land: '#1b212b',
  coast: '#323c4b',
  border: '#353e4c',
  graticule: 'rgba(150, 175, 210, 0.07)',
  label: '#808b9b',
};

export function coloursOf(dark: boolean): typeof LIGHT {
  return dark ? DARK : LIGHT;
}

export function offlineStyle(dark: boolean): StyleSpecification {
  const folder = new URL(`../${BASEMAP_FOLDER}/`, import.meta.url).href;
  return {
    version: 8,
    // The rest of the page changes theme at once.
    transition: { duration: 0 },
    sources: {
      basemap: { type: 'vector', tiles: [`${folder}{z}/{x}/{y}.pbf`], maxzoom: DEEPEST_TILE_ZOOM, attribution: 'Natural Earth' },
      [GRATICULE_SOURCE]: {
        type: 'geojson',
        data: { type: 'FeatureCollection', features: [] },
        maxzoom: MAX_ZOOM,
      },
    },
    layers: layers(dark),
  };
}

function tileLayer(name: TileLayer) {
  return { source: 'basemap', 'source-layer': name };
}

function layers(dark: boolean): LayerSpecification[] {
  const colours = coloursOf(dark);
  return [
    { id: 'water', type: 'background', paint: { 'background-color': colours.water } },
    {
      id: 'land',
      type: 'fill',
      ...tileLayer('land'),
      // The coast line smooths the edge.
      paint: { 'fill-color': colours.land, 'fill-antialias': false },
    },
    { id: 'graticule', type: 'line', source: GRATICULE_SOURCE, paint: { 'line-color': colours.graticule } },
    {
      id: 'borders',
      type: 'line',
      ...tileLayer('borders'),
      layout: { 'line-join': 'round' },
      paint: {
        'line-color': colours.border,
        'line-width': ['interpolate', ['linear'], ['zoom'], 1, 0.6, 7, 1],
      },
    },
    {
      id: 'coast',
      type: 'line',
      ...tileLayer('coast'),
      layout: { 'line-join': 'round' },
      paint: {
        'line-color': colours.coast,
        'line-width': ['interpolate', ['linear'], ['zoom'], 4, 0.6, 9, 1],
      },
    },
    {
      id: 'countries',
      type: 'symbol',
      ...tileLayer('countries'),
      maxzoom: 9,
      filter: ['>=', ['zoom'], ['get', 'minZoom']],
      layout: {
        'text-field': ['get', 'name'],
        'text-font': FONT,
        'text-size': ['interpolate', ['linear'], ['zoom'], 1, 11, 6, 13],
        'text-letter-spacing': 0.03,
        'text-max-width': 7,
        'text-padding': 8,
        'symbol-sort-key': ['get', 'minZoom'],
      },
      paint: { 'text-color': colours.label, 'text-halo-color': colours.land, 'text-halo-width': 1 },
    },
  ];
}
