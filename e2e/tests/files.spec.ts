import { PNG } from 'pngjs';
import { choose } from '../support/controls';
import { csv } from '../support/fixes';
import { UNTIL_DRAWN } from '../support/map-view';
import { NORTH_SEA, SHIPS } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

const GPX = `<gpx><wpt lat="56" lon="3"><name>Buoy</name></wpt><trk><trkseg>
  <trkpt lat="56" lon="3"><time>2024-06-13T10:00:00Z</time></trkpt>
  <trkpt lat="56.1" lon="3.1"><time>2024-06-13T10:01:00Z</time></trkpt>
</trkseg></trk></gpx>`;

function picture(red: number, green: number, blue: number): Buffer {
  const png = new PNG({ width: 40, height: 30 });
  png.data.fill(Buffer.from([red, green, blue, 255]));
  return PNG.sync.write(png);
}

test.beforeEach(async ({ page }) => {
  await page.goto('/');
});

test('a file of several tables gives all of them, or the one that is chosen', async ({ page, lake, server, importer }) => {
  await importer.drop(await lake.file('sail.gpx', GPX));
  await expect(page.getByText('They go to sail, sail_waypoints.')).toBeVisible();
  await importer.confirm('Added 2 rows to sail');
  await expect(importer.reports.getByRole('link', { name: 'Added 1 row to sail_waypoints' })).toBeVisible();

  await importer.drop(await lake.file('marks.gpx', GPX));
  await choose(importer.field('Tables in the file'), 'Only waypoints');
  await expect(importer.firstRows).toContainText('Buoy');
  await importer.confirm('Added 1 row to marks');
  expect(await server.sql('SELECT name FROM marks')).toEqual([{ name: 'Buoy' }]);
});

test('metres get onto the map once their projection is given', async ({ page, lake, server, importer }) => {
  await importer.drop(await lake.file('grid.csv', 'mmsi,time,easting,northing\n1,2024-06-13T10:00:00Z,500000,6200000\n'));
  await expect(page.getByText(/seem to be metres.*give the projection/)).toBeVisible();
  await page.getByText('More options', { exact: true }).click();
  await importer.enter('Projection, if not stated', 'EPSG:25832');
  await expect(page.getByText(/seem to be metres/)).toBeHidden();
  await importer.confirm('Added 1 row to grid');
  // The middle of UTM's zone 32.
  expect(await server.sql("SELECT lon FROM fixes('grid')")).toEqual([{ lon: 9 }]);
});

test('a file that no reader knows is kept, and that is said', async ({ lake, server, importer, watchdog }) => {
  watchdog.allow(httpError(415));
  await importer.drop(await lake.file('permit.pdf', '%PDF-1.7\n'));
  await expect(importer.reports).toContainText('no reader knows this file');
  expect(await server.sql('SELECT status FROM raw.permit_source')).toEqual([{ status: 'kept' }]);
});

test('many photos go in with one preview', async ({ page, lake, server, importer }) => {
  const files = await Promise.all([1, 2, 3].map((n) => lake.file(`${n}.png`, picture(n, 0, 0))));
  await page.getByRole('banner').locator('input[type=file]').setInputFiles(files);
  await expect(page.getByRole('checkbox', { name: /Also take 2 waiting files/ })).toBeChecked();
  await importer.confirm('Added 3 rows to photos');
  await expect(page.getByText('In each of 3 files: It has no time or no position.')).toBeVisible();
  expect(await server.sql('SELECT count(thumbnail) AS n FROM photos')).toEqual([{ n: 3 }]);
});

test('thumbnails show on the map and on the timeline, and nothing else is fetched for one', async ({ page, lake, map }) => {
  const url = (png: Buffer) => `data:image/png;base64,${png.toString('base64')}`;
  const thumbnails = [url(picture(0, 200, 0)), url(picture(200, 0, 0)), '/healthz?thumbnail'];
  const rows = thumbnails.map((thumbnail, n) => ({ file: `${n}.png`, time: `2024-06-13T1${n}:00:00Z`, lon: 3.1 + n / 5, lat: 56, thumbnail }));
  const asked: string[] = [];
  page.on('request', (request) => asked.push(request.url()));
  await lake.import('walk.json', JSON.stringify(rows));
  await map.open('walk', { t: Date.parse('2024-06-13T10:00:00Z'), camera: NORTH_SEA });

  await expect(async () => {
    const shown = await map.picture();
    const above = (lon: number) => shown.colorAt({ lon, lat: 56 }, -35);
    expect([above(3.1), above(3.3)]).toEqual([[0, 200, 0], [200, 0, 0]]);
  }).toPass(UNTIL_DRAWN);
  await expect(page.locator('.time-lane img')).toHaveCount(2);
  expect(asked.filter((own) => own.includes('?thumbnail'))).toEqual([]);
});

test("a table's page shows the structure of its documents, and that of a plain table has none", async ({ page, lake }) => {
  await lake.import('events.jsonl', '{"ship":{"name":"Tern"}}\n{"ship":"unknown"}\n{"n":1}\n{"n":2}\n', '--documents');
  await lake.import('ships.csv', csv(SHIPS));
  await page.goto('/#/docs/dataObjects/events');
  const structure = page.getByRole('table', { name: 'Structure' });
  await expect(structure.getByRole('row', { name: /^document\.ship / }).getByRole('cell')).toHaveText(['object 50%, string 50%', '2', '50%']);
  await page.goto('/#/docs/dataObjects/ships');
  await expect(page.getByRole('heading', { name: 'ships', exact: true }).first()).toBeVisible();
  await expect(structure).toBeHidden();
});
