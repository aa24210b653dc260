import { readFile } from 'node:fs/promises';
import { cells, fact } from '../support/controls';
import { range } from '../support/fixes';
import { expect, test } from '../support/test';

const BOATS = 'Vessel ID,Time,Lon,Lat,Speed (kn)\n007,2024-05-17 08:00:00,3.5,56.25,11.5\n008,2024-05-17 08:10:00,3.75,56.5,\n';

test('the six zones show what is in them, as it arrives', async ({ page, lake }) => {
  const zone = (name: string) => page.getByRole('region', { name, exact: true });
  await page.goto('/');
  await expect(page.locator('.zones').getByRole('heading')).toHaveText(['Landing', 'Raw', 'Adjusted', 'Access', 'Research', 'Application']);
  await expect(page.getByText('Drop a file anywhere to begin')).toBeVisible();

  await lake.import('boats.csv', BOATS);
  await expect(zone('Raw').getByRole('link')).toHaveText([/boats-source\s*1 file/]);
  await expect(zone('Adjusted').getByRole('link')).toHaveText([/boats\s*2 rows/]);
  await expect(page.getByText('Drop a file anywhere to begin')).toBeHidden();
});

test('a table shows its rows, its schema and its raw files', async ({ page, lake }) => {
  await lake.import('boats.csv', BOATS);
  await page.goto('/');
  await page.getByRole('region', { name: 'Adjusted' }).getByRole('link').click();
  const rows = page.getByRole('table', { name: 'Rows' });
  await expect(cells(rows, 1)).toHaveText(['007', '2024-05-17 08:00:00', '3.5', '56.25', '11.5']);
  await expect(cells(rows, 2)).toHaveText(['008', '2024-05-17 08:10:00', '3.75', '56.5', 'null']);
  await expect(fact(page.getByRole('region', { name: 'About the data object' }), 'In SQL')).toHaveText('adjusted.boats');

  await page.getByRole('link', { name: 'Schema' }).click();
  const columns = page.getByRole('table', { name: 'Columns' });
  await expect(cells(columns, 1)).toHaveText(['vessel_id', 'string', 'id', 'Vessel ID']);
  await expect(cells(columns, 5)).toHaveText(['speed_kn', 'double', '', 'Speed (kn)']);

  await page.getByRole('link', { name: 'Raw files' }).click();
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', { name: 'Download boats.csv' }).click()]);
  expect(await readFile(await download.path(), 'utf8')).toBe(BOATS);

  await page.goBack();
  await expect(columns).toBeVisible();
  await page.reload();
  await expect(columns).toBeVisible();
});

test('a refresh brings the new rows, and leaves rows in view wherever the grid was scrolled to', async ({ page, lake }) => {
  await lake.import('numbers.csv', `n,name\n${range(1, 3_000).map((n) => `${n},x\n`).join('')}`);
  await page.goto('/#/lake/numbers');
  const rows = page.getByRole('table', { name: 'Rows' });
  await rows.hover();
  await page.mouse.wheel(0, 1_000_000);
  await expect(cells(rows, 3_000).first()).toBeInViewport();

  await lake.import('more.csv', 'n,name\n3001,y\n', '--name', 'numbers');
  await page.getByRole('button', { name: 'Refresh' }).click();
  await expect(rows).toHaveAttribute('aria-rowcount', '3002');
  // The first few rows that exist are spares above the view.
  await expect(rows.getByRole('rowheader').nth(15)).toBeInViewport();
});
