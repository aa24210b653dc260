import { cells, choose } from '../support/controls';
import { csv, minute, type Place, placeAt } from '../support/fixes';
import { UNTIL_DRAWN } from '../support/map-view';
import { cameraIn } from '../support/mercator';
import { FERRY, ferry, NORTH_SEA, SHIPS, TANKER, tanker } from '../support/ships';
import { expect, test } from '../support/test';

const NOW = minute(104);
const [FERRY_NOW, TANKER_NOW] = [placeAt(FERRY, NOW), placeAt(TANKER, NOW)];
const place = (lon: number, lat: number): Place => ({ lon, lat });
const [BUOY, WRECK, OPEN_SEA] = [place(3.3, 56.18), place(3.5, 56.18), place(3.7, 55.92)];

test.beforeEach(async ({ lake, map }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await map.open('ships', { t: NOW, camera: NORTH_SEA });
  await map.shows({ vessels: [FERRY_NOW, TANKER_NOW] });
});

test('a table of fixes shows as whole tracks, points, a heat map, cells and flows', async ({ map }) => {
  const showAs = (kind: string) => choose(map.sidebar.getByRole('combobox', { name: 'Show as' }), kind);
  const between = placeAt(FERRY, minute(45));
  await showAs('Whole tracks');
  await map.shows({ lines: [between, placeAt(TANKER, minute(115))], nothing: [OPEN_SEA] });
  await showAs('Points');
  await map.shows({ vessels: [ferry(4), tanker(7)], nothing: [between] });
  await showAs('Heat map');
  await expect(map.sidebar.getByLabel('Legend')).toContainText('dense');
  await map.shows({ lines: [ferry(4), tanker(7)], nothing: [OPEN_SEA] });

  await showAs('H3 cells');
  await expect(map.sidebar.getByLabel('Legend')).toContainText('count');
  await map.layerCommand('ships', 'Rows and SQL');
  await expect(cells(map.rows, 1).first()).toHaveText(/^87[0-9a-f]{13}$/);
  await showAs('Flows');
  await expect(map.rows).toHaveAttribute('aria-rowcount', '3');
  await expect(map.rows).toContainText('3.6');
});

test('a row of a layer of moving points leads to its object and time', async ({ map }) => {
  await map.layerCommand('ships', 'Rows and SQL');
  await cells(map.rows, 4).first().click();
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(await cells(map.rows, 4).first().innerText());
  await expect(map.clock).toHaveValue(await cells(map.rows, 4).nth(1).innerText());
});

test('a filter leaves out what fails it', async ({ page, map }) => {
  await map.sidebar.getByRole('combobox', { name: 'Filter' }).selectOption('draught');
  await choose(page.getByRole('combobox', { name: 'Keep rows where it' }), 'is above');
  await page.getByRole('textbox', { name: 'Value' }).fill('10');
  await page.keyboard.press('Enter');
  await map.shows({ vessels: [TANKER_NOW], nothing: [FERRY_NOW] });
  await expect(map.size).toHaveText('13 fixes of 1 object');
  await map.button('Remove the filter').click();
  await map.shows({ vessels: [FERRY_NOW, TANKER_NOW] });
});

test('any table is a layer, which can be styled, hidden, ordered, zoomed to and removed', async ({ page, lake, map }) => {
  const area = { type: 'Polygon', coordinates: [[[3.25, 56.16], [3.35, 56.16], [3.35, 56.2], [3.25, 56.2], [3.25, 56.16]]] };
  await lake.import('marks.csv', `name,depth,lon,lat\nBuoy,10,${BUOY.lon},${BUOY.lat}\nWreck,50,${WRECK.lon},${WRECK.lat}\n`);
  await lake.import('banks.geojson', JSON.stringify({ type: 'FeatureCollection', features: [{ type: 'Feature', geometry: area, properties: { name: 'Bank' } }] }));
  await map.addLayer('marks');
  await choose(map.layer('marks').getByRole('combobox', { name: 'Size by' }), 'depth');
  await expect(map.layer('marks').getByLabel('Sizes')).toHaveText(/10\s*depth\s*50/);
  await map.shows({ vessels: [BUOY, WRECK], lines: [place(WRECK.lon + 0.011, WRECK.lat)] });

  const isUnderPointer = (name: string) =>
    expect(async () => {
      const { x, y } = await map.pointAt(BUOY);
      await page.mouse.move(x + 1, y, { steps: 2 });
      await page.mouse.move(x, y);
      await expect(page.getByRole('tooltip')).toContainText(name, { timeout: 500 });
    }).toPass(UNTIL_DRAWN);
  await map.addLayer('banks');
  await isUnderPointer('Bank');
  await map.layerCommand('banks', 'Move down');
  await isUnderPointer('Buoy');

  await map.layer('marks').getByRole('button', { name: 'Hide' }).click();
  await map.shows({ lines: [place(3.35, 56.18)], nothing: [WRECK] });
  await map.layerCommand('ships', 'Remove');
  await map.shows({ nothing: [FERRY_NOW] });
  await map.button('Undo').click();
  await map.shows({ vessels: [FERRY_NOW] });

  await map.layerCommand('banks', 'Zoom to it');
  await expect.poll(() => cameraIn(page.url()).lon).toBeCloseTo(3.3, 2);
  expect(cameraIn(page.url()).zoom).toBeGreaterThan(11);
});

test('a query with an origin and a destination draws flows', async ({ map }) => {
  await map.button('Add a layer…').click();
  await map.button('Write a query').click();
  await map.runSql('SELECT 3.2 AS from_lon, 56.05 AS from_lat, 3.6 AS to_lon, 56.05 AS to_lat FROM ships ');
  await expect(cells(map.rows, 1).first()).toHaveText('26');
  await map.shows({ lines: [place(3.2, 56.05), place(3.6, 56.05)], nothing: [place(3.4, 56.05)] });
});

test('all is drawn again after the graphics context was lost', async ({ page, lake, map }) => {
  await lake.import('marks.csv', `name,lon,lat\nWreck,${WRECK.lon},${WRECK.lat}\n`);
  await map.addLayer('marks');
  await map.shows({ vessels: [FERRY_NOW, WRECK] });
  const contexts = await page.evaluateHandle(() =>
    [...document.querySelectorAll<HTMLCanvasElement>('.basemap canvas, canvas.tracks')].map((own) => own.getContext('webgl2')?.getExtension('WEBGL_lose_context')),
  );
  await contexts.evaluate((all) => { for (const own of all) own?.loseContext(); });
  await map.shows({ nothing: [FERRY_NOW, WRECK] });
  await contexts.evaluate((all) => { for (const own of all) own?.restoreContext(); });
  await map.shows({ vessels: [FERRY_NOW, TANKER_NOW, WRECK] });
});
