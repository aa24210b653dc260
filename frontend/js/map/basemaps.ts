// The style of each kind of basemap: '' for the offline one, 'lake:NAME', or a style's URL.

import { addProtocol, type LayerSpecification, type StyleSpecification } from 'maplibre-gl';
import { coloursOf, FONT, offlineStyle } from './style';

const IN_LAKE = 'lake:';
const SOURCE = 'tiles';
/** By these, a file is known to be one of Protomaps' basemaps. */
const PROTOMAPS_LAYERS = ['earth', 'water', 'roads', 'places'];

interface Metadata {
  attribution?: string;
  vector_layers?: { id: string }[];
}

export function styleOf(choice: string, dark: boolean): Promise<StyleSpecification> {
  if (choice === '') return Promise.resolve(offlineStyle(dark));
  return choice.startsWith(IN_LAKE) ? fromLake(choice.slice(IN_LAKE.length), dark) : fromUrl(choice);
}

async function fromUrl(url: string): Promise<StyleSpecification> {
  const response = await fetch(url).catch((cause: unknown) => {
    throw new Error(`${url} could not be reached. Check the connection, and that its server allows other sites to read it.`, { cause });
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}. Check the address.`);
  const style = (await response.json().catch(() => null)) as Partial<StyleSpecification> | null;
  if (style?.version !== 8 || !style.layers || !style.sources) throw new Error(`${url} is not a MapLibre style. Give the address of a style.json.`);
  // What is drawn over the basemap takes it to be flat.
  return { ...(style as StyleSpecification), projection: { type: 'mercator' }, terrain: undefined };
}

async function fromLake(name: string, dark: boolean): Promise<StyleSpecification> {
  const { PMTiles, Protocol, TileType } = await import('pmtiles');
  const address = new URL(`api/v1/basemaps/${encodeURIComponent(name)}`, document.baseURI).href;
  const first = await fetch(address, { headers: { Range: 'bytes=0-0' } });
  if (!first.ok) throw new Error(((await first.json()) as { detail: string }).detail);
  const [file, protocol] = [new PMTiles(address), new Protocol()];
  protocol.add(file);
  addProtocol('pmtiles', protocol.tile);

  const [header, metadata] = [await file.getHeader(), (await file.getMetadata()) as Metadata];
  const source = { url: `pmtiles://${address}`, attribution: metadata.attribution ?? name };
  if (header.tileType !== TileType.Mvt) {
    const offline = offlineStyle(dark);
    return {
      ...offline,
      sources: { ...offline.sources, [SOURCE]: { type: 'raster', tileSize: 256, ...source } },
      layers: [...offline.layers, { id: SOURCE, type: 'raster', source: SOURCE }],
    };
  }
  const names = (metadata.vector_layers ?? []).map(({ id }) => id);
  const layers = PROTOMAPS_LAYERS.every((own) => names.includes(own)) ? await protomapsLayers(dark) : plainLayers(names, dark);
  return { version: 8, sources: { [SOURCE]: { type: 'vector', ...source } }, layers };
}

/** In our font and without icons, since Protomaps keeps those on a server. */
async function protomapsLayers(dark: boolean): Promise<LayerSpecification[]> {
  const { layers, namedFlavor } = await import('@protomaps/basemaps');
  const flavor = { ...namedFlavor(dark ? 'black' : 'white'), water: coloursOf(dark).water, regular: FONT[0], bold: FONT[0], italic: FONT[0] };
  return layers(SOURCE, flavor, { lang: 'en' }).map((layer) => {
    if (layer.type === 'symbol') delete layer.layout?.['icon-image'];
    return layer;
  });
}

/** For tiles of whose layers nothing is known but their names. */
function plainLayers(names: string[], dark: boolean): LayerSpecification[] {
  const colours = coloursOf(dark);
  const of = (name: string, part: string) => ({ id: `${part} of ${name}`, source: SOURCE, 'source-layer': name });
  const area = (name: string): LayerSpecification => ({
    ...of(name, 'areas'),
    type: 'fill',
    filter: ['==', ['geometry-type'], 'Polygon'],
    paint: /water|ocean|sea|lake/i.test(name) ? { 'fill-color': colours.water } : { 'fill-color': colours.border, 'fill-opacity': 0.3 },
  });
  const line = (name: string): LayerSpecification => ({ ...of(name, 'lines'), type: 'line', paint: { 'line-color': colours.coast } });
  const label = (name: string): LayerSpecification => ({
    ...of(name, 'names'),
    type: 'symbol',
    filter: ['==', ['geometry-type'], 'Point'],
    layout: { 'text-field': ['get', 'name'], 'text-font': FONT, 'text-size': 11 },
    paint: { 'text-color': colours.label, 'text-halo-color': colours.land, 'text-halo-width': 1 },
  });
  return [{ id: 'land', type: 'background', paint: { 'background-color': colours.land } }, ...[area, line, label].flatMap((make) => names.map(make))];
}
