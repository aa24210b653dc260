import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { GeoJSON } from 'geojson';
import { command } from '../support/controls';
import { csv, minute, type Place } from '../support/fixes';
import { type MapView, UNTIL_DRAWN } from '../support/map-view';
import type { Rgb } from '../support/picture';
import { rasterWorld, vectorWorld } from '../support/pmtiles';
import { FERRY, ferry } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

const OPENING = { t: minute(0), camera: { lon: 3, lat: 56, zoom: 4 } };
const [SEA, LAND] = [{ lon: 1, lat: 58 }, { lon: 15, lat: 52.5 }];
const GREY: Rgb = [90, 100, 110];
const STYLE = {
  version: 8,
  sources: { none: { type: 'geojson', data: { type: 'FeatureCollection', features: [] }, attribution: '© Harbour office' } },
  layers: [{ id: 'ground', type: 'background', paint: { 'background-color': `rgb(${GREY.join()})` } }, { id: 'none', type: 'line', source: 'none' }],
};

async function expectColor(map: MapView, place: Place, color: Rgb): Promise<void> {
  await expect.poll(async () => (await map.picture()).colorAt(place), UNTIL_DRAWN).toEqual(color);
}

test.beforeEach(({ lake }) => lake.import('ships.csv', csv(FERRY)));

test('a PMTiles file in the lake is a basemap, with its credit', async ({ lake, map }) => {
  const none: GeoJSON = { type: 'FeatureCollection', features: [] };
  const water: GeoJSON = { type: 'Polygon', coordinates: [[[10, 50], [20, 50], [20, 55], [10, 55], [10, 50]]] };
  await lake.write('research/basemaps/chart.pmtiles', rasterWorld(GREY, '© Chart makers'));
  await lake.write('research/basemaps/own.pmtiles', vectorWorld({ lakes: water }, '© Surveyors'));
  await lake.write('research/basemaps/streets.pmtiles', vectorWorld({ water, earth: none, roads: none, places: none }, '© Mappers'));
  await map.open('ships', OPENING);
  await expect(map.basemap).toContainText('Natural Earth');
  const sea = (await map.shows({ vessels: [ferry(0)] })).colorAt(SEA);

  for (const [name, credit, color] of [['own', 'Surveyors', sea], ['chart', 'Chart makers', GREY], ['streets', 'Mappers', sea]] as const) {
    await command(map.button('Basemap…'), name);
    await expect(map.basemap).toContainText(credit);
    await expectColor(map, LAND, color);
    await map.shows({ vessels: [ferry(0)] });
  }
});

test('a file that is no PMTiles says so, and the offline basemap stays', async ({ page, lake, map, watchdog }) => {
  watchdog.allow(httpError(400));
  await lake.write('research/basemaps/notes.pmtiles', 'some text');
  await map.open('ships', OPENING, '&basemap=lake:notes');
  await expect(page.getByRole('alert')).toContainText('notes.pmtiles is not PMTiles');
  await expect(map.basemap).toContainText('Natural Earth');
});

test('a style that a link names is loaded only once its host is agreed to', async ({ page, map, watchdog }) => {
  let asked = 0;
  const styles = createServer((_, response) => {
    asked++;
    response.writeHead(200, { 'Access-Control-Allow-Origin': '*', Connection: 'close' }).end(JSON.stringify(STYLE));
  });
  await once(styles.listen(0, '127.0.0.1').unref(), 'listening');
  const host = `127.0.0.1:${(styles.address() as AddressInfo).port}`;
  watchdog.otherHosts.push(host);

  await map.open('ships', OPENING, `&basemap=http://${host}/style.json`);
  await expect(page.getByText(`basemap comes from ${host}`)).toBeVisible();
  expect(asked).toBe(0);
  await map.button('Load it').click();
  await expectColor(map, SEA, GREY);
  await expect(map.basemap).toContainText('Harbour office');
  styles.close();
});

test('the street map is one click away', async ({ page, map, watchdog }) => {
  // The browser answers in that host's place, so nothing leaves the machine.
  watchdog.otherHosts.push('tiles.openfreemap.org');
  await page.route('https://tiles.openfreemap.org/styles/positron', (route) => route.fulfill({ json: STYLE }));
  await map.open('ships', OPENING);
  await map.button('Street map, online').click();
  await expectColor(map, SEA, GREY);
  await map.button('Street map, online').click();
  await expect(map.basemap).toContainText('Natural Earth');
});
