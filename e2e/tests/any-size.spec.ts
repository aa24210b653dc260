import { minute, placeAt } from '../support/fixes';
import { UNTIL_DRAWN } from '../support/map-view';
import { coloredPixels } from '../support/picture';
import { expect, test } from '../support/test';

/** Object `n` of so many reports every minute, in a row of its own, and moves east by 0.001° each time. */
function swarm(objects: number, minutes: number): string {
  return `CREATE TABLE research.swarm AS
    SELECT CAST(n AS VARCHAR) AS id, to_timestamp_micros(${minute(0) * 1_000} + m * 60000000) AS t,
      -40 + (n % 500) * 0.02 + m * 0.001 AS lon, 30 + (n / 500) * 0.01 + (m % 2) * 0.002 AS lat
    FROM (SELECT value / ${objects} AS m, value % ${objects} AS n FROM range(${objects * minutes}))`;
}

test('too many fixes show as their density, and zoomed in as themselves', async ({ page, server, map }) => {
  await server.sql(swarm(220_000, 2));
  await map.open('swarm', { t: minute(0.5), camera: { lon: -35, lat: 32, zoom: 5 } });
  await expect(page.getByText('this is their density')).toBeVisible({ timeout: 60_000 });
  await expect.poll(async () => coloredPixels(await map.screenshot()), UNTIL_DRAWN).toBeGreaterThan(50_000);

  const [vessel, between] = [{ lon: -35 + 0.0005, lat: 32.001 }, { lon: -34.99, lat: 32.001 }];
  await page.goto('about:blank');
  await map.open('swarm', { t: minute(0.5), camera: { ...vessel, zoom: 14 } });
  await map.shows({ vessels: [vessel], nothing: [between] });
  await expect(page.getByText('this is their density')).toBeHidden();
});

test('of a long table only the time around the cursor is fetched, and a request that is outdated is cancelled', async ({ page, server, map }) => {
  await server.sql(swarm(500, 600));
  const track = (from: number) => [from, from + 1].map((m) => ({ id: '250', t: minute(m), lon: -35 + m * 0.001, lat: 30 + (m % 2) * 0.002 }));
  const asked: { period: [number, number]; area: number[] }[] = [];
  page.on('request', (request) => request.url().endsWith('/map/fixes') && asked.push(request.postDataJSON() as (typeof asked)[number]));
  await map.open('swarm', { t: minute(300.5), camera: { lon: -34.7, lat: 30, zoom: 13 } }, '&speed=60');
  await map.shows({ vessels: [placeAt(track(300), minute(300.5))] });
  await expect.poll(() => asked.length, 'one chunk and the next').toBe(2);
  for (const { period, area } of asked) {
    expect(period.map((end) => Math.abs(end / 1_000 - minute(300)) < 280 * 60_000)).toEqual([true, true]);
    expect(area.map(Math.round)).toEqual([-35, 30, -35, 30]);
  }

  await page.route('**/map/fixes', () => undefined, { times: 1 });
  const [held, cancelled] = [page.waitForRequest('**/map/fixes'), page.waitForEvent('requestfailed', (request) => request.url().endsWith('/map/fixes'))];
  await map.goTo(minute(5));
  await held;
  await map.goTo(minute(590.25));
  await cancelled;
  // Its neighbour to the west has come to where it was.
  await map.shows({ vessels: [{ lon: -34.7 + 0.01025, lat: 30.0005 }] });
});

test('an object whose fixes are all outside the view moves through it', async ({ server, map }) => {
  await server.sql(`${swarm(500, 600)} UNION ALL SELECT 'jet', to_timestamp_micros(${minute(100) * 1_000} + value * 600000000), -21 + 2.0 * value, 10.0 FROM range(2)`);
  await map.open('swarm', { t: minute(105), camera: { lon: -20, lat: 10, zoom: 12 } });
  await map.shows({ vessels: [{ lon: -20, lat: 10 }] });
  await map.goTo(minute(105.1));
  await map.shows({ vessels: [{ lon: -19.98, lat: 10 }], nothing: [{ lon: -20, lat: 10 }] });
});
