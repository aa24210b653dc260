import { readFile } from 'node:fs/promises';
import { cells, choose } from '../support/controls';
import { csv, SECOND } from '../support/fixes';
import { bothShips, ferry, SHIPS } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

test.beforeEach(async ({ page }) => {
  await page.goto('/');
});

test('roles can be corrected before the import', async ({ lake, server, importer, map }) => {
  // The columns with the usual names are the receiver's, and not the ships'.
  const rows = SHIPS.map(({ id, t, lon, lat }) => `9,${t / SECOND},5.3,60.4,${id},${lon},${lat}\n`);
  await importer.drop(await lake.file('heard.csv', `mmsi,timestamp,lon,lat,heard,across,up\n${rows.join('')}`));
  await importer.expectRoles('mmsi', 'timestamp', 'lon', 'lat');

  await choose(importer.field('Object id'), 'heard');
  await choose(importer.field('Longitude'), 'across');
  await choose(importer.field('Latitude'), 'up');
  await importer.expectRoles('heard', 'timestamp', 'across', 'up');
  await importer.confirm('Added 26 rows to heard');

  await expect(map.size).toHaveText('26 fixes of 2 objects');
  const { id, lon, lat } = ferry(0);
  expect(await server.sql("SELECT id, lon, lat FROM fixes('heard') ORDER BY t, id LIMIT 1")).toEqual([{ id, lon, lat }]);
});

test('a date that reads two ways is asked about, and the answer is used', async ({ page, lake, importer, map }) => {
  const text = 'mmsi,time,lon,lat\n1,03/04/2024 10:00:00,3.0,56.0\n1,03/04/2024 10:10:00,3.1,56.0\n';
  await importer.drop(await lake.file('dates.csv', text));
  const question = page.getByRole('alert');
  await expect(question).toContainText(/Which day is "03\/04\/2024/);
  await expect(question.getByRole('button')).toHaveText(['3 Apr 2024', '4 Mar 2024']);
  await expect(importer.importButton).toBeDisabled();

  await question.getByRole('button', { name: '4 Mar 2024' }).click();
  await expect(question).toBeHidden();
  await importer.confirm('Added 2 rows to dates');
  await expect(map.clock).toHaveValue(/^2024-03-04 10:/);
});

// The second file has 5 rows that repeat the first, 1 that changes one, and 2 that are new.
const MOVED = { ...ferry(12), lat: 56.2 };
const OVERLAPS = [
  { choice: 'Skip exact repeats', report: 'Added 3 rows to ships, skipped 5', rows: 29, lats: [56.1, 56.2] },
  { choice: 'Append every row', report: 'Added 8 rows to ships', rows: 34, lats: [56.1, 56.2] },
  { choice: 'Replace rows with the same id and time', report: 'Added 8 rows to ships, replaced 6', rows: 28, lats: [56.2] },
];
for (const { choice, report, rows, lats } of OVERLAPS) {
  test(`of a file that overlaps the table, "${choice}" does as it says`, async ({ page, lake, server, importer }) => {
    await lake.import('ships.csv', csv(SHIPS));
    const second = bothShips(10, 13).map((fix) => (fix.id === MOVED.id && fix.t === MOVED.t ? MOVED : fix));
    await importer.drop(await lake.file('later.csv', csv(second)));
    await importer.enter('Table name', 'ships');

    const overlap = page.getByRole('group', { name: /^5 rows already in the table, and 1 row with a stored id and time/ });
    await expect(overlap.getByRole('radio', { name: 'Skip exact repeats' })).toBeChecked();
    await overlap.getByRole('radio', { name: choice }).check();
    await importer.confirm(report);

    expect(await server.sql('SELECT count(*) AS rows FROM ships')).toEqual([{ rows }]);
    const changed = `SELECT lat FROM fixes('ships') WHERE id = '${MOVED.id}' AND t = '${new Date(MOVED.t).toISOString()}' ORDER BY lat`;
    expect(await server.sql(changed)).toEqual(lats.map((lat) => ({ lat })));
  });
}

test('an unreadable file is explained, and its bytes stay in raw', async ({ page, lake, importer, watchdog }) => {
  watchdog.allow(httpError(400));
  // With line ends and a byte that would not survive being handled as text.
  const bytes = Buffer.from('[\r\n{"name": "Aurora"},\r\n{"name": "Bj\xf8rn", "lon": 3', 'latin1');
  await importer.drop(await lake.file('cut.json', bytes));
  await expect(page.getByRole('alert')).toContainText(/cut\.json, line 3: the JSON ends before/);

  await page.getByRole('button', { name: 'Back to the lake' }).click();
  await page.getByRole('region', { name: 'Raw', exact: true }).getByRole('link', { name: /cut/ }).click();
  const files = page.getByRole('table', { name: 'Raw files' });
  await expect(cells(files, 1)).toContainText(['cut.json', 'failed', 'line 3']);
  const [download] = await Promise.all([page.waitForEvent('download'), files.getByRole('link', { name: 'Download cut.json' }).click()]);
  expect(download.suggestedFilename()).toBe('cut.json');
  expect(await readFile(await download.path())).toEqual(bytes);
});

test('a bad record is counted and listed with its reason, and the rest go in', async ({ page, lake, importer }) => {
  const bad = '257000001,yesterday,3.1,56.1,ferry,4.5';
  await importer.drop(await lake.file('ships.csv', `${csv(SHIPS)}${bad}\n`));
  await importer.confirm('Added 26 rows to ships, rejected 1');

  await importer.reports.getByRole('link', { name: 'Show the rejects' }).click();
  const rejects = page.getByRole('table', { name: 'Rejects' });
  await expect(cells(rejects, 1)).toContainText(['ships.csv', '28', /yesterday.*time/, bad]);
  await expect(rejects).toHaveAttribute('aria-rowcount', '2');
});
