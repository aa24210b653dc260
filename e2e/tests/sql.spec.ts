import { cells } from '../support/controls';
import { csv } from '../support/fixes';
import { SHIPS } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

test('tables and columns complete, and Ctrl+Enter runs the query', async ({ page, lake, sql }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await sql.open();
  await sql.write('SELECT count(*) FROM shi');
  await sql.complete('ships');
  await page.keyboard.type(' WHERE drau');
  await sql.complete('draught');
  await page.keyboard.type(' > 10');
  await expect(sql.editor).toHaveText('SELECT count(*) FROM ships WHERE draught > 10');

  await page.keyboard.press('Control+Enter');
  await expect(cells(sql.result, 1)).toHaveText(['13']);
});

test('an 18-digit id shows exactly', async ({ lake, sql }) => {
  await lake.import('tags.csv', 'tag,code\n123456789012345679,007\n');
  await sql.open();
  await sql.run('SELECT tag, CAST(tag AS BIGINT) + 2 AS next, code FROM tags');
  await expect(cells(sql.result, 1)).toHaveText(['123456789012345679', '123456789012345681', '007']);
});

test('a long result scrolls to its last row, with few rows in the page', async ({ page, sql }) => {
  await sql.open();
  await sql.run('SELECT value, value * 3 AS triple FROM generate_series(1, 90000) ORDER BY value');
  await expect(page.getByRole('status').filter({ hasText: /^90,000 rows in/ })).toBeVisible();
  await expect(cells(sql.result, 1)).toHaveText(['1', '3']);

  await sql.result.hover();
  await page.mouse.wheel(0, 10_000_000);
  await expect(cells(sql.result, 90_000)).toHaveText(['90000', '270000']);
  await expect(cells(sql.result, 90_000).first()).toBeInViewport({ ratio: 0.9 });
  expect(await sql.result.getByRole('row').count()).toBeLessThan(100);
});

test('an error says what is wrong, and marks the place', async ({ page, lake, sql, watchdog }) => {
  watchdog.allow(httpError(400));
  await lake.import('ships.csv', csv(SHIPS));
  await sql.open();
  await sql.run('SELECT mmsi,\nlat, tonnage \nFROM ships');
  await expect(page.getByRole('alert')).toHaveText(/^Line 2: .*tonnage/);
  await expect(sql.editor.locator('.cm-sql-error')).toHaveText('tonnage');
});

test('a query can be cancelled, and the next one runs', async ({ page, sql }) => {
  await sql.open();
  await sql.run('SELECT sum(value % 7) FROM generate_series(1, 1000000000000)');
  await expect(page.getByText('Running')).toBeVisible();
  const aborted = page.waitForEvent('requestfailed', (request) => request.url().endsWith('/api/v1/sql'));
  await page.getByRole('button', { name: 'Cancel' }).click();
  await aborted;
  await expect(page.getByText('Running')).toBeHidden();

  await sql.run('SELECT 6 * 7');
  await expect(cells(sql.result, 1)).toHaveText(['42']);
});

test('tracks and their functions complete with their reference, and show readably', async ({ page, lake, sql }) => {
  await lake.import('ferry.csv', 'mmsi,time,lon,lat\n7,2026-01-01T10:00:00Z,0,0\n7,2026-01-01T10:01:00Z,0.01,0\n');
  await sql.open();
  await sql.write("SELECT  FROM tracks('fer");
  await sql.complete('ferry');
  await page.keyboard.type("')");
  await page.keyboard.press('Home');
  for (let left = 'SELECT '.length; left > 0; left--) await page.keyboard.press('ArrowRight');
  await page.keyboard.type('endval');
  await expect(page.getByText('Where it ends.')).toContainText('endValue(trip)');
  await sql.complete('endValue');
  await page.keyboard.type('(tri');
  await sql.complete('trip');
  await page.keyboard.type('), trip, getTime(trip)');
  await page.keyboard.press('Control+Enter');
  const period = '2026-01-01 10:00:00 to 2026-01-01 10:01:00';
  await expect(cells(sql.result, 1)).toHaveText(['POINT(0.01 0)', `2 instants, ${period}`, `[${period}]`]);
});
