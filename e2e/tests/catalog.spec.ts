import type { Page } from '@playwright/test';
import { expectAccessible } from '../support/axe';
import { cells, choose, fact, typeOver } from '../support/controls';
import { csv } from '../support/fixes';
import { buildHarbour } from '../support/harbour';
import { BASEMAP_READY } from '../support/map-view';
import { SHIPS } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

const FILE = 'catalog-docs/dataObjects/ships.md';
const column = (page: Page, name: string) =>
  page.getByRole('table', { name: 'Columns' }).getByRole('row').filter({ has: page.getByRole('rowheader').getByText(name, { exact: true }) });
const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });

test('a search with a typo opens a page, and the page and its file follow each other', async ({ page, lake }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await page.goto('/');
  await expect(page.getByRole('heading', { name: 'Zones' })).toBeVisible();
  await page.keyboard.press('Control+K');
  await page.keyboard.type('draugth');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { level: 2, name: 'ships' })).toBeVisible();
  await expect(column(page, 'draught')).toContainText(/4\.5 to 12\.5\s*2 distinct · no nulls/);
  await expect(fact(page.getByRole('region', { name: 'Page', exact: true }), 'Rows')).toHaveText('26');

  await button(page, 'Describe draught').click();
  await expect(page.getByRole('textbox', { name: 'Description of draught' })).toBeFocused();
  await page.keyboard.type('Depth of the keel, in **metres**.');
  await expectAccessible(page, 'a description that is being edited');
  await page.getByRole('link', { name: 'Rows', exact: true }).click();
  await expect(page.getByRole('textbox', { name: 'Description of draught' })).toBeHidden();
  await page.goBack();
  await expect(page.getByRole('textbox', { name: 'Description of draught' })).toBeFocused();
  await page.keyboard.press('Control+Enter');
  await expect(column(page, 'draught').locator('strong')).toHaveText('metres');
  await expect(button(page, 'Describe draught')).toBeFocused();
  expect(await lake.read(FILE)).toBe('@column `draught` Depth of the keel, in **metres**.\n');

  await lake.write(FILE, '---\nowner: Pilots\n---\nTwo ships in the North Sea.\n\n@column draught In feet.\n');
  await expect(column(page, 'draught')).toContainText('In feet.');
  await expect(page.getByText('Two ships in the North Sea.')).toBeVisible();
  await expect(fact(page.getByRole('region', { name: 'About the page' }), 'Owner')).toHaveText('Pilots');

  await button(page, 'Describe draught').click();
  await typeOver(page.getByRole('textbox', { name: 'Description of draught' }), 'In fathoms.');
  await lake.write(FILE, 'Theirs.\n\n@column draught In decimetres.\n');
  await button(page, 'Save').click();
  await expect(page.locator('.sides pre')).toHaveText(['In fathoms.', 'In decimetres.']);
  expect(await lake.read(FILE)).toContain('In decimetres.');
  await button(page, 'Keep mine').click();
  await expect.poll(() => lake.read(FILE)).toBe('Theirs.\n\n@column `draught` In fathoms.\n');
});

test('the editor previews as one types, keeps a draft, and shows a conflict', async ({ page, lake }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await lake.write(FILE, 'First.\n');
  await page.goto('/#/docs/dataObjects/ships');
  await page.getByRole('link', { name: 'Edit' }).click();
  const [editor, preview] = [page.getByRole('textbox', { name: 'Markdown' }), page.getByRole('region', { name: 'Preview' })];
  await typeOver(editor, '## Mine\n\nSee [[nowhere]].\n');
  await expect(preview.getByRole('heading', { name: 'Mine' })).toBeVisible();
  await expect(preview).toContainText('Nothing is called nowhere');
  await page.reload();
  await expect(editor).toContainText('## Mine');

  await lake.write(FILE, 'Theirs.\n');
  await expect(page.getByText('The file has changed since you began')).toBeVisible();
  await page.keyboard.press('Control+S');
  await expect(page.locator('.sides pre').last()).toHaveText('Theirs.');
  await expectAccessible(page, 'the editor with a conflict');
  expect(await lake.read(FILE)).toBe('Theirs.\n');
  await button(page, 'Keep mine').click();
  await button(page, 'Save').click();
  await expect(page.getByRole('link', { name: 'Edit' })).toBeVisible();
  expect(await lake.read(FILE)).toBe('## Mine\n\nSee [[nowhere]].\n');
});

test('a new term is linked to, and links back', async ({ page, lake, watchdog }) => {
  watchdog.allow(httpError(404));
  await lake.import('ships.csv', csv(SHIPS));
  await lake.write(FILE, 'Each has a [[Call sign]].\n');
  await page.goto('/#/docs');
  await button(page, 'New page').click();
  await page.getByRole('textbox', { name: 'Title' }).fill('Call sign');
  await page.keyboard.press('Enter');
  await page.getByRole('textbox', { name: 'Markdown' }).click();
  await page.keyboard.press('Control+End');
  await page.keyboard.type('What a radio calls it.');
  await button(page, 'Save').click();
  await page.getByRole('region', { name: 'About the page' }).getByRole('link', { name: 'ships' }).click();
  await expect(page.getByRole('region', { name: 'Page', exact: true }).getByRole('link', { name: 'Call sign' })).toHaveAttribute('title', 'What a radio calls it.');
  expect(await lake.read('catalog-docs/glossary/call-sign.md')).toBe('---\ntitle: "Call sign"\n---\n\nWhat a radio calls it.');
});

test('queries run in place, into a table, a chart and a map', async ({ page, lake }) => {
  await lake.import('ships.csv', csv(SHIPS));
  const block = (kind: string, sql: string) => `\`\`\`${kind}\n${sql}\n\`\`\`\n\n`;
  await lake.write(
    FILE,
    block('sql chart', 'SELECT ship_type, max(draught) AS deepest FROM ships GROUP BY 1 ORDER BY 1') + block('sql map', "SELECT * FROM fixes('ships')"),
  );
  await page.goto('/#/docs/dataObjects/ships');
  const [chart, map] = [page.locator('.query').first(), page.locator('.query').last()];
  await chart.getByRole('button', { name: 'Run' }).click();
  await expect(fact(chart, 'tanker')).toHaveText('12.5');
  await map.getByRole('button', { name: 'Run' }).click();
  await expect(map.locator(BASEMAP_READY)).toBeVisible();
  await expect(map.getByRole('status')).toHaveText('26 rows');
  await expectAccessible(page, 'a page with a chart and a map');
  await chart.getByRole('button', { name: 'Table' }).click();
  await expect(cells(chart, 1)).toHaveText(['ferry', '4.5']);
});

test('a page shows its checks, inherited descriptions and lineage', async ({ page, lake }) => {
  await buildHarbour(lake);
  await lake.write('description/dataObjects/arrivals.md', '@column ship Its name.\n@column knots Its speed.\n');
  await lake.command('run');
  await page.goto('/#/docs/dataObjects/speeds');
  await expect(column(page, 'ship')).toContainText(/Its name\.\s*From arrivals\.ship/);
  await expect(column(page, 'kmh')).not.toContainText('Its speed');
  await page.locator('.lineage').getByRole('link', { name: /^calls/ }).click();
  await expect(fact(page.getByRole('region', { name: 'Page', exact: true }), 'Checks')).toHaveText('1 of 1 passed');
  await expect(page.getByRole('table', { name: 'Checks' })).toContainText('knots > 0');
  await expectAccessible(page, 'a page with checks');
});

test('nothing in a page runs, and broken front matter stands above it', async ({ page, lake }) => {
  await lake.import('ships.csv', csv(SHIPS));
  const mark = 'document.title=1';
  await lake.write('catalog-docs/a.svg', `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.${mark}"/>`);
  await lake.write(
    FILE,
    `---\ntags: [open\n---\n<script>${mark}</script>\n\nStill <img src=x onerror="${mark}"> here: [one](javascript:${mark}), ` +
      `[two](../../data/server.json), ![drawn](../a.svg) ![far](https://example.com/a.png)\n\n@column draught <b onclick="${mark}">deep</b>\n`,
  );
  await page.goto('/#/docs/dataObjects/ships');
  const text = page.getByRole('region', { name: 'Page', exact: true });
  await expect(text.locator('.notice').first()).toContainText('front matter');
  await expect(text.locator('.prose').first()).toContainText(`<script>${mark}</script>`);
  await expect.poll(() => text.getByRole('img', { name: 'drawn' }).evaluate((image: HTMLImageElement) => image.naturalWidth)).toBe(9);
  await expect(text.locator('.prose').getByRole('link')).toHaveText(['far']);
  await text.getByText('one', { exact: true }).click();
  await column(page, 'draught').getByText('deep').click();
  await expect(page).toHaveTitle('lake · Limna');
});

test('search narrows to a zone, a period and the area of a map', async ({ page, lake }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await lake.import('buses.csv', 'id,time,lon,lat\n1,2001-02-03 08:00:00,151.2,-33.9\n');
  await page.goto('/');
  await page.getByRole('button', { name: /^Search or jump/ }).click();
  const palette = page.getByRole('dialog', { name: 'Search' });
  const names = palette.getByRole('listbox').locator('.name:not(.excerpt)');
  await choose(palette.getByRole('combobox', { name: 'Zone' }), 'Raw');
  await expect(names).toHaveText(['buses-source', 'ships-source']);
  await choose(palette.getByRole('combobox', { name: 'Zone' }), 'Any');
  await palette.getByRole('textbox', { name: 'Data until' }).fill('2001-02-03');
  await page.keyboard.press('Enter');
  await expect(names).toHaveText(['buses']);
  await palette.getByRole('textbox', { name: 'Data until' }).fill('');
  await page.keyboard.press('Enter');

  await palette.getByRole('button', { name: 'Area' }).click();
  await expect(palette.locator(BASEMAP_READY)).toBeVisible();
  await expect(names).toHaveText(['buses', 'ships']);
  await palette.locator('.search-area').hover({ position: { x: 350, y: 45 } });
  await expect(async () => {
    await page.mouse.wheel(0, -200);
    await expect(names).toHaveText(['ships'], { timeout: 1_000 });
  }).toPass();
});
