// What the build, which cuts the basemap's tiles, and the style, which draws them, must agree on.

export const BASEMAP_FOLDER = 'basemap';

/** Tiles of this zoom hold all the detail there is; MapLibre slices deeper ones out of them. */
export const DEEPEST_TILE_ZOOM = 4;

export type TileLayer = 'land' | 'coast' | 'borders' | 'countries';

export interface CountryLabel {
  name: string;
  /** The zoom from which the country is large enough on screen to carry its name. */
  minZoom: number;
}
