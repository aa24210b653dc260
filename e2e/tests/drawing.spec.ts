import { choose } from '../support/controls';
import { csv, type Fix, minute, placeAt, range } from '../support/fixes';
import { cameraIn, distance } from '../support/mercator';
import { FERRY, ferry, NORTH_SEA, tanker } from '../support/ships';
import { expect, test } from '../support/test';

test('a track over 180° goes the short way', async ({ page, lake, map }) => {
  const track = [177, 179, -179, -177].map((lon, n): Fix => ({ id: '1', t: minute(10 * n), lon, lat: 30 }));
  const at = (lon: number) => ({ lon, lat: 30 });
  await lake.import('pacific.csv', csv(track));

  await map.open('pacific', { t: minute(12.5), camera: { ...at(180), zoom: 5 } });
  await map.shows({ vessels: [at(179.5)], nothing: [at(-179.5)] });
  await map.goTo(minute(17.5));
  await map.shows({ vessels: [at(-179.5)], nothing: [at(179.5)] });

  await map.goTo(minute(30));
  await choose(map.trail, 'Whole track');
  const lines = [178, 179.5, 180, -179.5, -178].map(at);
  await map.shows({ lines, nothing: [176, -176].map(at) });

  await page.getByRole('button', { name: 'Fit all tracks' }).click();
  await expect.poll(() => cameraIn(page.url()).zoom).toBeGreaterThan(6);
  await map.shows({ lines });
});

test('no line is drawn across a silence longer than maxGap', async ({ lake, map }) => {
  // A fix a minute, but for three hours of silence in the middle.
  const fix = (n: number): Fix => ({ id: '1', t: minute(n < 30 ? n : n + 180), lon: (300 + n + (n < 30 ? 0 : 15)) / 100, lat: 56 });
  const at = (lon: number) => ({ lon, lat: 56 });
  await lake.import('silent.csv', csv(range(0, 59).map(fix)));

  await map.open('silent', { t: fix(59).t, camera: NORTH_SEA, trail: 'all' });
  await map.shows({ lines: [3.1, 3.28, 3.46, 3.6].map(at), nothing: [3.33, 3.37, 3.41].map(at) });
  await expect(map.leftOut).toHaveText([/^Lines across 1 silence of over 30 min/]);

  await map.goTo(minute(120));
  await map.shows({ lines: [at(3.28)], nothing: [3.33, 3.37, 3.41, 3.46].map(at) });
  await expect(map.sidebar).toContainText('0 in view');
});

test('a track of one fix is drawn, from its time on', async ({ lake, map }) => {
  await lake.import('ships.csv', csv([...FERRY, tanker(5)]));
  await map.open('ships', { t: minute(50), camera: NORTH_SEA });
  await map.shows({ vessels: [ferry(5), tanker(5)] });
  await map.goTo(minute(40));
  await map.shows({ vessels: [ferry(4)], nothing: [tanker(5)] });
});

test('a table of one fix is drawn', async ({ page, lake, map }) => {
  await lake.import('single.csv', csv([ferry(0)]));
  await page.goto('/#/map/single');
  await map.isReady();
  await expect(map.size).toHaveText('1 fix of 1 object');
  await map.shows({ vessels: [ferry(0)] });
});

test('fixes that are out of order or repeat a time play in time order', async ({ lake, server, map }) => {
  const southern = { ...ferry(3), lat: 56.02 };
  await lake.import('ships.csv', csv([southern, ...[5, 3, 0, 2, 6, 2, 1].map(ferry)]));
  // Of two fixes at one instant, the westmost and then southmost counts, as in SQL.
  const track = [ferry(2), southern, ferry(4), ferry(5)];

  await map.open('ships', { t: minute(15), camera: NORTH_SEA });
  await map.shows({ vessels: [placeAt(FERRY, minute(15))] });
  await map.goTo(minute(20));
  await map.shows({ vessels: [ferry(2)] });
  await map.goTo(minute(30));
  await map.shows({ vessels: [southern], nothing: [ferry(3)] });

  await map.goTo(minute(40));
  const withoutLateFix = placeAt([southern, ferry(5)], minute(40));
  await map.shows({ vessels: [withoutLateFix], nothing: [ferry(4)] });
  await server.push('ships', [ferry(4)]);
  await map.shows({ vessels: [placeAt(track, minute(40))], nothing: [withoutLateFix] });
});

test('"no position" (181, 91) is passed over, and the map says so', async ({ lake, server, map }) => {
  const nowhere = (minutes: number): Fix => ({ ...ferry(0), t: minute(minutes), lon: 181, lat: 91 });
  await lake.import('ships.csv', csv([...FERRY, nowhere(25), nowhere(65)]));

  await map.open('ships', { t: minute(25), camera: NORTH_SEA });
  await map.shows({ vessels: [placeAt(FERRY, minute(25))] });
  await expect(map.size).toHaveText('13 fixes of 1 object');
  await expect(map.leftOut).toHaveText(['2 rows without a time or a position']);

  await server.push('ships', [nowhere(125), ferry(13)]);
  await expect(map.size).toHaveText('14 fixes of 1 object');
  await expect(map.leftOut).toHaveText(['3 rows without a time or a position']);
});

test('at street zoom a vessel advances evenly', async ({ lake, map }) => {
  // About 3 m a second. Here a 32-bit float would move in jumps of over 20 px, and of two minutes.
  const fix = (n: number): Fix => ({ id: '1', t: minute(n), lon: 151.3 + n * 0.0015, lat: -33.9 + n * 0.0006 });
  const track = range(0, 6).map(fix);
  const times = range(0, 6).map((step) => minute(3.4) + step * 500);
  await lake.import('harbour.csv', csv(track));
  await map.open('harbour', { t: minute(3), camera: { ...placeAt(track, minute(3.425)), zoom: 20 } });

  const errors = [];
  for (const t of times) {
    const place = placeAt(track, t);
    await map.goTo(t);
    const picture = await map.shows({ vessels: [place] });
    const [drawn, exact] = [picture.markerNear(place), picture.pixelOf(place)];
    errors.push({ x: drawn.x - exact.x, y: drawn.y - exact.y });
  }
  // The exact steps are even, so the drawn ones are if the error stays the same.
  const jitter = Math.max(...errors.flatMap((a, _, all) => all.map((b) => distance(a, b))));
  expect(jitter).toBeLessThan(0.5);
});
