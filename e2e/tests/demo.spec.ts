import type { Place } from '../support/fixes';
import { landTest } from '../support/land';
import { UNTIL_DRAWN } from '../support/map-view';
import { coloredPixels } from '../support/picture';
import { expect, test } from '../support/test';

test.use({ isDemo: true });

test('the demo is labelled simulated, and its map opens Live', async ({ page, map }) => {
  await page.goto('/');
  await expect(page.getByRole('region', { name: 'Adjusted' }).getByRole('link', { name: /vessels/ })).toContainText('simulated');

  await page.getByRole('link', { name: 'Map', exact: true }).click();
  await map.isReady();
  await expect(map.sidebar.getByText('simulated', { exact: true })).toBeVisible();
  await expect(map.liveButton).toHaveAttribute('aria-pressed', 'true');
  await expect(map.size).toHaveText(/ of [2-9]\d\d objects$/);
  await map.clockAdvances();
  expect(Math.abs(Date.now() - (await map.time()))).toBeLessThan(60_000);
  await expect.poll(async () => coloredPixels(await map.screenshot()), UNTIL_DRAWN).toBeGreaterThan(2_000);
});

test('the demo runs its pipeline by itself, and the workbench shows the result', async ({ page, server }) => {
  const succeeded = "SELECT DISTINCT action FROM system.action_runs WHERE state = 'succeeded' ORDER BY 1";
  await expect.poll(() => server.sql(succeeded), UNTIL_DRAWN).toEqual([{ action: 'count-traffic' }, { action: 'track-voyages' }]);
  expect(await server.sql("SELECT error FROM system.attempts WHERE state = 'failed'")).toEqual([]);
  expect(await server.sql('SELECT count(*) AS n FROM voyages WHERE now() BETWEEN valid_from AND valid_to')).toEqual(
    await server.sql('SELECT count(DISTINCT mmsi) AS n FROM vessels'),
  );

  await page.goto('/');
  await page.getByRole('region', { name: 'Application' }).getByRole('link', { name: /port-traffic/ }).click();
  await expect(page.getByRole('cell', { name: 'Piraeus' })).toBeVisible();
  await expect(page.getByRole('link', { name: 'voyages', exact: true })).toBeVisible();
});

test('every fix of the demo is on water', async ({ server }) => {
  const isOnLand = landTest();
  const [athens, naxos, openSea] = [{ lon: 23.73, lat: 37.98 }, { lon: 25.48, lat: 37.05 }, { lon: 25, lat: 36 }];
  expect([athens, naxos, openSea].map(isOnLand)).toEqual([true, true, false]);

  const fixes = await server.sql<Place>("SELECT id, lon, lat FROM fixes('vessels')");
  expect(fixes.length).toBeGreaterThan(100_000);
  const aground = fixes.filter(isOnLand);
  expect(aground.slice(0, 10), `the first of ${aground.length} fixes on land`).toEqual([]);
});

test('the demo shows its port calls and encounters on the map', async ({ page, map }) => {
  await page.goto('/#/map/vessels');
  await map.isReady();
  const events = map.sidebar.getByRole('list', { name: 'Latest events' }).getByRole('button');
  await expect(events.first()).toContainText(/enter|exit|cross/, { timeout: 60_000 });
  await expect(map.scrubber.locator('.marks path')).toHaveAttribute('d', /(M\d+ 0v1){20}/);
  await map.addLayer('encounters');
  await expect(events.first()).toContainText('near', { timeout: 60_000 });
});
