// The thumbnails of photos as images of the map's style. Each is decoded only when it first comes into view.

import type { FeatureCollection } from 'geojson';
import type { Map as MapLibre } from 'maplibre-gl';

const PREFIX = 'limna:photo:';
/** In pixels of the image, which has two for each of the screen's. */
const SIDE = 112;
const FRAME = 4;

async function framed(url: string): Promise<ImageData | undefined> {
  const picture = new Image();
  picture.src = url;
  await picture.decode();
  const canvas = document.createElement('canvas');
  [canvas.width, canvas.height] = [SIDE, SIDE];
  const context = canvas.getContext('2d');
  if (!context) return undefined;
  const [cut, inner] = [Math.min(picture.width, picture.height), SIDE - 2 * FRAME];
  context.roundRect(0.5, 0.5, SIDE - 1, SIDE - 1, 3 * FRAME);
  [context.fillStyle, context.strokeStyle] = ['#fff', '#0006'];
  context.fill();
  context.stroke();
  context.beginPath();
  context.roundRect(FRAME, FRAME, inner, inner, 2 * FRAME);
  context.clip();
  context.drawImage(picture, (picture.width - cut) / 2, (picture.height - cut) / 2, cut, cut, FRAME, FRAME, inner, inner);
  return context.getImageData(0, 0, SIDE, SIDE);
}

export class Photos {
  /** For each overlay, the names of its images by their URLs. */
  private readonly names = new Map<string, Map<string, string>>();
  private readonly urls = new Map<string, string>();
  private count = 0;

  constructor(private readonly map: MapLibre) {
    map.setMissingStyleImageResolver(async (name) => {
      const url = this.urls.get(name);
      // A thumbnail that cannot be decoded leaves its point without a picture.
      const image = url === undefined ? undefined : await framed(url).catch(() => undefined);
      if (image && this.urls.has(name) && !map.hasImage(name)) map.addImage(name, image, { pixelRatio: 2 });
    });
  }

  /** Puts an image's name in place of each feature's `photo`, and lets go of those that the overlay no longer has. */
  take(overlay: string, data: FeatureCollection | undefined): void {
    const [before, now] = [this.names.get(overlay) ?? new Map<string, string>(), new Map<string, string>()];
    for (const { properties } of data?.features ?? []) {
      const url: unknown = properties?.photo;
      if (!properties || typeof url !== 'string') continue;
      const name = now.get(url) ?? before.get(url) ?? `${PREFIX}${String(this.count++)}`;
      now.set(url, name);
      this.urls.set(name, url);
      properties.photo = name;
    }
    for (const [, name] of [...before].filter(([url]) => !now.has(url))) {
      this.urls.delete(name);
      if (this.map.hasImage(name)) this.map.removeImage(name);
    }
    this.names.set(overlay, now);
  }
}
