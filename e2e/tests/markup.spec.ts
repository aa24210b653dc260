import { cells, choose, fact } from '../support/controls';
import { SECOND } from '../support/fixes';
import { FERRY, ferry, NORTH_SEA } from '../support/ships';
import { expect, test } from '../support/test';

// Were one of these parsed, its image would fail to load, which is a console error.
const image = (name: string) => `<img src=${name}>`;
const [FILE, COLUMN, ID, CELL] = [`${image('file')}.csv`, image('column'), image('id'), `${image('cell')}&amp;`];

test('HTML in a file name, a column name and a cell stays text', async ({ page, lake, importer, map }) => {
  test.skip(process.platform === 'win32', 'Windows allows no < in a file name');
  const rows = FERRY.map(({ t, lon, lat }) => `${ID},${t / SECOND},${lon},${lat},${CELL}\n`);
  await page.goto('/');
  await importer.drop(await lake.file(FILE, `vessel,timestamp,lon,lat,${COLUMN}\n${rows.join('')}`));
  await expect(page.getByRole('heading', { level: 2 })).toHaveText(FILE);
  await expect(cells(importer.firstRows, 1)).toContainText([ID, CELL]);
  await importer.enter('Table name', 'marked');
  await importer.confirm('Added 13 rows to marked');
  await map.isReady();

  await map.open('marked', { t: ferry(4).t, camera: NORTH_SEA });
  await choose(map.colorBy, 'img_src_column');
  await expect(map.sidebar.getByLabel('Legend')).toContainText(CELL);
  await map.pick(ferry(4));
  await expect(page.getByRole('tooltip')).toContainText(ID);
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(ID);
  await expect(fact(map.inspector, 'img_src_column')).toHaveText(CELL);

  await map.size.click();
  await expect(cells(page.getByRole('table', { name: 'Rows' }), 1)).toContainText([ID, CELL]);
  await page.getByRole('link', { name: 'Schema' }).click();
  await expect(cells(page.getByRole('table', { name: 'Columns' }), 5).last()).toHaveText(COLUMN);
  await page.getByRole('link', { name: 'Raw files' }).click();
  await expect(cells(page.getByRole('table', { name: 'Raw files' }), 1).first()).toHaveText(FILE);
});
