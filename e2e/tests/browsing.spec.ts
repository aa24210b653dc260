import { readFile } from 'node:fs/promises';
import { expectAccessible } from '../support/axe';
import { cells, choose } from '../support/controls';
import { range } from '../support/fixes';
import { buildHarbour } from '../support/harbour';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

test('the server sorts, filters, pages and exports the grid, and the address keeps it all', async ({ page, lake, watchdog }) => {
  watchdog.allow(httpError(400));
  await lake.import('numbers.csv', `n,kind\n${range(1, 25_000).map((n) => `${n},${n % 5 ? 'plain' : '=fifth'}\n`).join('')}`);
  await page.goto('/#/lake/numbers');
  const [rows, foot] = [page.getByRole('table', { name: 'Rows' }), page.locator('.foot')];
  await expect(foot).toContainText('1 to 10,000 of 25,000 rows');
  await page.getByRole('button', { name: 'Next page' }).click();
  await expect(cells(rows, 1)).toHaveText(['10001', 'plain']);
  await expect(rows.getByRole('rowheader').first()).toHaveText('10001');

  await page.getByRole('button', { name: 'Sort by n' }).click();
  await page.getByRole('button', { name: 'Sort by n bigint now ascending' }).click();
  await expect(cells(rows, 1)).toHaveText(['25000', '=fifth']);
  await rows.getByTitle('=fifth: 5,000 rows').click();
  await expect(foot).toContainText('5,000 rows');

  await page.getByRole('button', { name: 'Filter by n' }).click();
  const form = page.getByRole('dialog', { name: 'Filter' });
  await choose(form.getByRole('combobox'), 'is below');
  await form.getByRole('textbox').fill('a dozen');
  await page.keyboard.press('Enter');
  await expect(form.getByRole('alert')).toContainText('Write a number');
  await expectAccessible(page, 'a filter');
  await form.getByRole('textbox').fill('12');
  await page.keyboard.press('Enter');
  await page.reload();
  await expect(rows.getByRole('cell')).toHaveText(['10', '=fifth', '5', '=fifth']);

  await page.getByRole('button', { name: 'Export…' }).click();
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('menuitem', { name: 'CSV for spreadsheets' }).click()]);
  expect([download.suggestedFilename(), await readFile(await download.path(), 'utf8')]).toEqual(['numbers.csv', "\ufeffn,kind\n10,'=fifth\n5,'=fifth\n"]);
  await page.getByRole('button', { name: 'Export…' }).click();
  await page.getByRole('menuitem', { name: 'GeoJSON' }).click();
  await expect(page.getByRole('alert')).toContainText('no place');

  await page.getByRole('button', { name: 'Remove: kind is =fifth' }).click();
  await expect(foot).toContainText('11 rows');
  await page.getByRole('link', { name: 'Open in SQL' }).click();
  await expect(cells(page.getByRole('table', { name: 'Result' }), 1)).toHaveText(['11', 'plain']);
});

test('a version shows what made it and its rows, and is restored after a question', async ({ page, lake, server }) => {
  await buildHarbour(lake);
  await lake.command('run');
  await lake.write('arrivals/b.csv', 'ship,knots\nDora,1\n');
  await lake.command('run');
  await page.goto('/');
  await expect(page.getByRole('img', { name: '1 data object in application made from adjusted' })).toBeVisible();
  await expect(page.getByRole('region', { name: 'Flow between the zones' }).getByRole('link', { name: /^Adjusted/ })).toContainText(/1 object · .*B\s*updated/);

  await page.goto('/#/lake/calls/versions');
  await page.getByRole('link', { name: 'Trace or restore version 0' }).click();
  const detail = page.getByRole('dialog', { name: 'Version' });
  await expect(detail).toContainText('keep-slow, in run 1');
  await expect(detail).toContainText('arrivals/a.csv');
  await expect(detail).not.toContainText('b.csv');
  await detail.getByRole('link', { name: 'Show its rows' }).click();
  await expect(page.getByRole('button', { name: 'Remove: As of version 0' })).toBeVisible();
  await expect(page.locator('.foot')).toContainText('3 rows');

  await page.goBack();
  await detail.getByRole('button', { name: 'Restore…' }).click();
  await expect(detail).toContainText('made again: speeds');
  await expectAccessible(page, 'a version');
  expect(await server.sql('SELECT count(*) AS n FROM calls')).toEqual([{ n: 4 }]);
  await detail.getByRole('button', { name: 'Restore version 0' }).click();
  await expect(cells(page.getByRole('table', { name: 'Versions' }), 1)).toContainText(['2', 'restore', '3']);
  expect(await server.sql('SELECT count(*) AS n FROM calls')).toEqual([{ n: 3 }]);
});

test('a folder lists its partitions, and its files have previews', async ({ page, lake }) => {
  await lake.write('logs/day=1/a.csv', 'ship,knots\nAlma,10\n');
  await lake.write('logs/day=2/b.svg', '<svg xmlns="http://www.w3.org/2000/svg" onload="top.document.title=1"/>');
  await lake.write('config/logs.conf', 'dataObjects.logs { type = RawFileDataObject, path = logs, partitions = [day] }');
  await page.goto('/#/lake/logs/partitions');
  await expect(cells(page.getByRole('table', { name: 'Partitions' }), 2)).toContainText(['day=2', '1']);

  await page.getByRole('link', { name: 'Files', exact: true }).click();
  await page.getByRole('button', { name: /^Preview .*a\.csv/ }).click();
  const preview = page.getByRole('dialog', { name: 'Preview' });
  await expect(cells(preview, 1)).toHaveText(['Alma', '10']);
  await preview.getByRole('button', { name: 'Text' }).click();
  await expect(preview.locator('pre')).toContainText('ship,knots');
  await expectAccessible(page, 'a preview');
  await page.keyboard.press('Escape');
  await page.getByRole('button', { name: /^Preview .*b\.svg/ }).click();
  await expect(preview.locator('pre')).toContainText('onload');
  await expect(page).toHaveTitle('lake · Limna');
});
