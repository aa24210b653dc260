// The peer, in the browser: deck.gl's TripsLayer with all of a table's fixes, and neither basemap nor markers.

import { Deck } from '@deck.gl/core';
import { TripsLayer } from '@deck.gl/geo-layers';

export interface Peer {
  /** Seconds since the first fix. It resolves once the frame's pixels are there. */
  drawAt(seconds: number): Promise<void>;
}

interface Trip {
  path: [number, number][];
  times: number[];
}

async function startPeer(table: string, [longitude, latitude, zoom]: [number, number, number], trailLength: number): Promise<Peer> {
  const body = JSON.stringify({ sql: `SELECT trip.t AS t, trip.lon AS lon, trip.lat AS lat FROM tracks('${table}')` });
  const rows = (await (await fetch('/api/v1/sql', { method: 'POST', body })).json()) as { t: string[]; lon: number[]; lat: number[] }[];
  const start = Math.min(...rows.map(({ t }) => Date.parse(t[0] ?? '')));
  const data = rows.map(({ t, lon, lat }): Trip => ({ path: lon.map((own, at) => [own, lat[at] ?? NaN]), times: t.map((own) => (Date.parse(own) - start) / 1_000) }));
  document.body.replaceChildren();
  document.body.style.margin = '0';
  const deck = await new Promise<Deck>((resolve) => {
    const made: Deck = new Deck({ initialViewState: { longitude, latitude, zoom }, onLoad: () => { resolve(made); } });
  });
  const look = { id: 'trips', data, getPath: (trip: Trip) => trip.path, getTimestamps: (trip: Trip) => trip.times, widthMinPixels: 2, trailLength };
  return {
    drawAt: (currentTime) =>
      new Promise((resolve) => {
        const onAfterRender = () => {
          const gl = deck.getCanvas()?.getContext('webgl2');
          gl?.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
          resolve();
        };
        deck.setProps({ layers: [new TripsLayer<Trip>({ ...look, getColor: [0, 114, 178], currentTime })], onAfterRender });
      }),
  };
}

export type StartPeer = typeof startPeer;
Object.assign(window, { startPeer });
