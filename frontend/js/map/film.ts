// The map with all that is drawn over it, as a picture or a video.

import type { Map as MapLibre } from 'maplibre-gl';
import { saveFile } from '../files';
import { FONT } from './style';

const VIDEO_TYPES = ['video/webm;codecs=vp8', 'video/webm', 'video/mp4'];
const BITS_PER_SECOND = 8_000_000;

export interface Film {
  /** Call it straight after drawing on the canvases over the basemap, which are cleared once they are shown. */
  takeFrame(caption: string): void;
  savePicture(name: string): void;
  /** Throws if the browser cannot. */
  startVideo(): void;
  /** Saves the video, if one was started. */
  finish(name: string): void;
}

function blank({ width, height }: HTMLCanvasElement): CanvasRenderingContext2D {
  // Encoders want even sides.
  const context = Object.assign(document.createElement('canvas'), { width: width & ~1, height: height & ~1 }).getContext('2d');
  if (!context) throw new Error('The browser has no room for the picture. Make the window smaller.');
  return context;
}

function write(picture: CanvasRenderingContext2D, text: string, size: number, place: 'top' | 'bottom'): void {
  const [style, { width, height }] = [getComputedStyle(document.documentElement), picture.canvas];
  const [margin, line] = [8 * devicePixelRatio, 1.7 * size * devicePixelRatio];
  picture.font = `500 ${size * devicePixelRatio}px "${FONT.join()}"`;
  const across = picture.measureText(text).width + margin * 2;
  const [left, top] = place === 'top' ? [margin, margin] : [width - across - margin, height - line - margin];
  picture.fillStyle = style.getPropertyValue('--surface');
  picture.fillRect(left, top, across, line);
  picture.fillStyle = style.getPropertyValue('--text');
  picture.textBaseline = 'middle';
  picture.fillText(text, left + margin, top + line / 2);
}

export function filmOf(map: MapLibre): Film {
  const [basemap, picture] = [blank(map.getCanvas()), blank(map.getCanvas())];
  const copying = map.on('render', () => { basemap.drawImage(map.getCanvas(), 0, 0); });
  const parts: Blob[] = [];
  let recorder: MediaRecorder | undefined;
  map.redraw();
  return {
    takeFrame(caption) {
      const over = map.getContainer().parentElement?.querySelectorAll<HTMLCanvasElement>(':scope > canvas') ?? [];
      for (const canvas of [basemap.canvas, ...over].filter(({ width }) => width > 0)) picture.drawImage(canvas, 0, 0);
      const credit = map.getContainer().querySelector('.maplibregl-ctrl-attrib-inner')?.textContent;
      if (caption) write(picture, caption, 14, 'top');
      if (credit) write(picture, credit, 11, 'bottom');
    },
    savePicture(name) {
      picture.canvas.toBlob((png) => { if (png) saveFile([png], `${name}.png`); });
    },
    startVideo() {
      const mimeType = 'MediaRecorder' in window ? VIDEO_TYPES.find((type) => MediaRecorder.isTypeSupported(type)) : undefined;
      if (!mimeType) throw new Error('This browser cannot record video. Open the workbench in Chrome, Firefox or Safari.');
      recorder = new MediaRecorder(picture.canvas.captureStream(), { mimeType, videoBitsPerSecond: BITS_PER_SECOND });
      recorder.ondataavailable = ({ data }) => parts.push(data);
      recorder.start(1_000);
    },
    finish(name) {
      copying.unsubscribe();
      const ending = recorder?.mimeType.includes('mp4') ? 'mp4' : 'webm';
      recorder?.addEventListener('stop', () => { saveFile(parts, `${name}.${ending}`); });
      recorder?.stop();
    },
  };
}
