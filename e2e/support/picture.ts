// Reads a screenshot of the map. The basemap is nearly grey, so whatever has a colour is data.

import { expect } from '@playwright/test';
import { PNG } from 'pngjs';
import type { Place } from './fixes';
import { type Camera, distance, type Pixel, project } from './mercator';

export type Rgb = [number, number, number];

/** The least difference between the channels of a pixel that counts as coloured. */
const LEAST_CHROMA = 45;
/** Holds a whole marker, even one that is misplaced by more than the tolerance. */
const MARKER_REACH_PX = 14;
const TOLERANCE_PX = 3;

export interface Drawing {
  /** Each has a marker centred on it. Trails must be off, as they would count as part of the marker. */
  vessels?: Place[];
  /** A line passes through each. */
  lines?: Place[];
  /** These are on screen, and nothing is drawn near them. */
  nothing?: Place[];
}

export class Picture {
  private readonly image: PNG;

  constructor(
    png: Buffer,
    private readonly camera: Camera,
  ) {
    this.image = PNG.sync.read(png);
  }

  pixelOf(place: Place): Pixel {
    const pixel = project(place, this.camera, this.image);
    const isOnScreen = pixel.x >= 0 && pixel.x < this.image.width && pixel.y >= 0 && pixel.y < this.image.height;
    if (!isOnScreen) throw new Error(`${this.describe(place, pixel)} is off the map`);
    return pixel;
  }

  colorAt(place: Place, pixelsDown = 0): Rgb {
    const { x, y } = this.pixelOf(place);
    return rgb(this.image, Math.floor(x), Math.floor(y) + pixelsDown);
  }

  /** The centre of the colour around a place, to a fraction of a pixel. */
  markerNear(place: Place): Pixel {
    const colored = this.coloredNear(place, MARKER_REACH_PX);
    if (colored.length === 0) throw new Error(`No vessel is drawn at ${this.describe(place)}`);
    const total = colored.reduce((sum, { chroma }) => sum + chroma, 0);
    const mean = (axis: 'x' | 'y') => colored.reduce((sum, pixel) => sum + pixel[axis] * pixel.chroma, 0) / total;
    return { x: mean('x'), y: mean('y') };
  }

  check({ vessels = [], lines = [], nothing = [] }: Drawing): void {
    for (const place of vessels) {
      const error = distance(this.markerNear(place), this.pixelOf(place));
      expect(error, `pixels from ${this.describe(place)} to its vessel`).toBeLessThan(TOLERANCE_PX);
    }
    for (const place of lines) {
      const colored = this.coloredNear(place, TOLERANCE_PX);
      expect(colored.length, `coloured pixels at ${this.describe(place)}`).toBeGreaterThan(0);
    }
    for (const place of nothing) {
      const colored = this.coloredNear(place, MARKER_REACH_PX);
      expect(colored.length, `coloured pixels near ${this.describe(place)}`).toBe(0);
    }
  }

  private coloredNear(place: Place, radius: number): (Pixel & { chroma: number })[] {
    const centre = this.pixelOf(place);
    const colored = [];
    const [left, top] = [Math.max(0, Math.floor(centre.x - radius)), Math.max(0, Math.floor(centre.y - radius))];
    for (let row = top; row < Math.min(this.image.height, centre.y + radius); row++) {
      for (let column = left; column < Math.min(this.image.width, centre.x + radius); column++) {
        const pixel = { x: column + 0.5, y: row + 0.5, chroma: chromaOf(rgb(this.image, column, row)) };
        if (pixel.chroma >= LEAST_CHROMA && distance(pixel, centre) <= radius) colored.push(pixel);
      }
    }
    return colored;
  }

  private describe({ lon, lat }: Place, { x, y } = this.pixelOf({ lon, lat })): string {
    return `${lon.toFixed(6)}, ${lat.toFixed(6)} (pixel ${x.toFixed(1)}, ${y.toFixed(1)})`;
  }
}

export function coloredPixels(png: Buffer): number {
  const image = PNG.sync.read(png);
  let count = 0;
  for (let row = 0; row < image.height; row++) {
    for (let column = 0; column < image.width; column++) {
      if (chromaOf(rgb(image, column, row)) >= LEAST_CHROMA) count++;
    }
  }
  return count;
}

/** Those of a coarse grid that have any colour, each as its column and row. */
export function coloredCells(png: Buffer): Set<string> {
  const [image, cells] = [PNG.sync.read(png), new Set<string>()];
  for (let row = 0; row < image.height; row++) {
    for (let column = 0; column < image.width; column++) {
      if (chromaOf(rgb(image, column, row)) >= LEAST_CHROMA) cells.add(`${column >> 4},${row >> 4}`);
    }
  }
  return cells;
}

function rgb({ data, width }: PNG, column: number, row: number): Rgb {
  const at = 4 * (row * width + column);
  return [data.readUInt8(at), data.readUInt8(at + 1), data.readUInt8(at + 2)];
}

function chromaOf(color: Rgb): number {
  return Math.max(...color) - Math.min(...color);
}
