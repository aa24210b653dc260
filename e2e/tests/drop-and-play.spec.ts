import { cells, choose } from '../support/controls';
import { around, csv, minute, placeAt } from '../support/fixes';
import { BASEMAP_READY, UNTIL_DRAWN } from '../support/map-view';
import { coloredPixels } from '../support/picture';
import { FERRY, FERRY_ID, ferry, SHIPS, TANKER, tanker } from '../support/ships';
import { expect, test } from '../support/test';
import { needVirginiaBeach, readVirginiaBeach, VIRGINIA_BEACH } from '../support/virginia-beach';

test('a dropped file plays where its data says, and pushed fixes move it on', async ({ page, lake, server, importer, map }) => {
  let loads = 0;
  page.on('load', () => loads++);
  await page.goto('/');

  await test.step('the preview has the roles, the rows and a small map', async () => {
    await importer.drop(await lake.file('ships.csv', csv(SHIPS)));
    await importer.expectRoles('mmsi', 'timestamp', 'lon', 'lat');
    await expect(cells(importer.firstRows, 1)).toContainText([FERRY_ID, /^2024-05-17.08:00:00/]);
    await expect(importer.smallMap.locator(BASEMAP_READY)).toBeVisible();
    // Far more than two markers have, so the tracks are there and fill the map.
    await expect.poll(async () => coloredPixels(await importer.smallMap.screenshot()), UNTIL_DRAWN).toBeGreaterThan(1_000);
  });

  await test.step('it plays by itself', async () => {
    await importer.confirm('Added 26 rows to ships');
    await map.isReady();
    await expect(map.size).toHaveText('26 fixes of 2 objects');
    await map.clockAdvances();
  });

  const [early, late] = [minute(24), minute(87.5)];
  const shipsAt = (t: number) => [placeAt(FERRY, t), placeAt(TANKER, t)];
  await test.step('between fixes, each ship is where the data puts it', async () => {
    await map.goTo(early);
    await choose(map.trail, 'None');
    await map.shows({ vessels: shipsAt(early), nothing: [...shipsAt(late), ...around(FERRY, early)] });
    await map.goTo(late);
    await map.shows({ vessels: shipsAt(late), nothing: shipsAt(early) });
  });

  await test.step('a pushed fix moves the ship, with no reload', async () => {
    await map.liveButton.click();
    await map.shows({ vessels: [ferry(12), tanker(12)] });
    const turned = { ...ferry(13), lon: 3.5, lat: 56.05 };
    await server.push('ships', [turned]);
    await map.shows({ vessels: [turned], nothing: [ferry(12)] });
    await expect(map.size).toHaveText('27 fixes of 2 objects');
    expect(loads).toBe(1);
  });
});

test('real AIS from Virginia Beach plays, with a vessel where the file puts it', async ({ page, importer, map }) => {
  needVirginiaBeach();
  // Under way at both times, and far from any other vessel.
  const mmsi = '367775000';
  const track = readVirginiaBeach().filter(({ id }) => id === mmsi);
  const [early, late] = [Date.parse('2020-06-05T15:59:40Z'), Date.parse('2020-06-05T16:29:30Z')];

  await page.goto('/');
  await importer.drop(VIRGINIA_BEACH);
  await importer.expectRoles('mmsi', 'timestamp', 'longitude', 'latitude');
  await importer.enter('Table name', 'ais');
  await importer.confirm('Added 39,822 rows to ais');
  await map.isReady();
  await expect(map.size).toHaveText('39,822 fixes of 84 objects');
  await map.clockAdvances();

  await map.goTo(early);
  await choose(map.trail, 'None');
  await map.shows({ vessels: [placeAt(track, early)], nothing: [placeAt(track, late)] });
  await map.goTo(late);
  await map.shows({ vessels: [placeAt(track, late)], nothing: [placeAt(track, early)] });
  await map.pick(placeAt(track, late));
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(mmsi);
});
