import { cells, command, downloaded, giveName } from '../support/controls';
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

test('tabs keep their texts and results, and the history brings a closed one back', async ({ page, sql }) => {
  const tabs = page.getByRole('list', { name: 'Open queries' }).getByRole('listitem');
  await sql.open();
  await sql.run('SELECT 1 + 1');
  await expect(cells(sql.result, 1)).toHaveText(['2']);
  await page.getByRole('button', { name: 'New tab' }).click();
  await expect(sql.editor).toHaveText('');
  await sql.run('SELECT 2 + 2');
  await expect(cells(sql.result, 1)).toHaveText(['4']);
  await tabs.first().getByText('SELECT 1 + 1').click();
  await expect(cells(sql.result, 1)).toHaveText(['2']);

  await tabs.last().getByRole('button', { name: 'Close the tab' }).click();
  await page.goto('about:blank');
  await sql.open();
  await expect(tabs).toHaveText(['SELECT 1 + 1']);
  await page.getByRole('button', { name: 'History' }).click();
  await page.getByRole('button', { name: 'SELECT 2 + 2' }).click();
  await expect(sql.editor).toHaveText('SELECT 2 + 2');
});

test('a result shows as lines, bars and dots, and its query as a plan', async ({ page, sql }) => {
  const showAs = (name: string) => page.getByRole('group', { name: 'Show the result as' }).getByRole('button', { name }).click();
  await sql.open();
  await sql.run('SELECT value, value * value AS square FROM range(11) WHERE value % 5 = 0 ');
  await showAs('Line');
  await expect(page.locator('.chart path')).toHaveAttribute('d', 'M0.00 100.00h0L50.00 75.00L100.00 0.00');
  await showAs('Scatter');
  await expect(page.locator('.chart path')).toHaveAttribute('d', 'M0.00 100.00h0M50.00 75.00h0M100.00 0.00h0');
  await showAs('Bar');
  await expect(page.locator('.chart dd')).toHaveText(['0', '25', '100']);

  await showAs('Plan');
  await page.getByRole('checkbox', { name: /measure each operator/ }).check();
  await expect(page.getByRole('table', { name: 'Plan' }).getByRole('row', { name: /^Filter/ }).getByRole('cell').nth(1)).toHaveText('3');
});

test('a query is saved, exported and made a table, but a link may only read', async ({ page, lake, server, sql, watchdog }) => {
  const keep = page.getByRole('button', { name: 'Keep…' });
  await sql.open();
  await sql.run('SELECT 6 * 7 AS answer ');
  await command(keep, 'Save the query…');
  await giveName(page, 'answer');
  expect(await lake.read('research/queries/answer.sql')).toBe('SELECT 6 * 7 AS answer\n');
  const { name, bytes } = await downloaded(page, () => command(page.getByRole('button', { name: 'Export…' }), 'CSV, values unchanged'));
  expect([name, bytes.toString()]).toEqual(['answer.csv', 'answer\n42\n']);
  await command(keep, 'Save as a table…');
  await giveName(page, 'answers');

  watchdog.allow(httpError(400));
  await page.goto(`/#/sql?q=${encodeURIComponent('DROP TABLE research.answers')}`);
  await expect(page.getByRole('alert')).toBeVisible();
  expect(await server.sql('SELECT * FROM research.answers')).toEqual([{ answer: 42 }]);
  await page.goto('/');
  await expect(page.getByRole('region', { name: 'Research' }).getByRole('link', { name: /answers/ })).toBeVisible();
});
