// Looking at the graph, and running from it.

import { readFile } from 'node:fs/promises';
import { boxOf, cells, choose } from '../support/controls';
import { buildHarbour, HARBOUR, HARBOUR_FILE } from '../support/harbour';
import { SHIPS } from '../support/ships';
import { expect, test } from '../support/test';

test.use({ viewport: { width: 1440, height: 900 } });

test('the graph is panned, zoomed, narrowed, collapsed and exported, and a live edge has its rate', async ({ page, flow, lake, server }) => {
  await buildHarbour(lake);
  await server.push('ships', SHIPS);
  await flow.open();
  const nodes = flow.graph.getByRole('option');
  await expect(nodes).toHaveCount(8);
  await expect(flow.object('ships')).toContainText('26 rows');
  await expect(flow.canvas.locator('.edge.streaming text')).toHaveText(/^[\d.]+\/s$/);

  const [before, empty] = [await boxOf(flow.object('calls')), await flow.inLane('access', 0.85)];
  await flow.drag(empty, { x: empty.x - 300, y: empty.y - 20 });
  expect((await boxOf(flow.object('calls'))).x).toBeCloseTo(before.x - 300, 1);
  await page.getByRole('button', { name: 'Zoom in' }).click();
  expect((await boxOf(flow.object('calls'))).width).toBeCloseTo(before.width * 1.25, 1);
  await page.locator('.minimap').click({ position: { x: 12, y: 20 } });
  await expect(flow.object('arrivals')).toBeInViewport();
  await flow.fit();
  expect(await boxOf(flow.object('calls'))).toEqual(before);

  await flow.object('calls').click();
  await page.keyboard.press('u');
  await expect(nodes.locator('strong')).toHaveText(['arrivals', 'calls', 'keep-slow']);
  await page.reload();
  await expect(nodes).toHaveCount(3);
  await choose(page.getByRole('combobox', { name: 'Feed', exact: true }), 'harbour');
  await flow.fit();
  await expect(nodes).toHaveCount(5);
  await flow.button('Collapse all feeds').click();
  await expect(nodes).toHaveText([/harbour\s*feed of 2 actions/]);
  await nodes.dblclick();

  const download = page.waitForEvent('download');
  await flow.button('More for the graph').click();
  await flow.command('Export as SVG');
  const svg = await readFile(await (await download).path(), 'utf8');
  const titles = await page.evaluate((text) => [...new DOMParser().parseFromString(text, 'image/svg+xml').querySelectorAll('title')].map((title) => title.textContent), svg);
  expect(titles).toEqual(['arrivals', 'calls', 'speeds', 'keep-slow', 'average']);
});

test('a column lights up where it comes from and what it feeds', async ({ page, flow, lake }) => {
  await buildHarbour(lake);
  await page.goto('/#/lake/calls/schema');
  await page.getByRole('link', { name: 'Lineage' }).click();
  await flow.inspector.getByRole('button', { name: /^knots/ }).click();

  await expect(flow.inspector.getByRole('group', { name: 'Comes from' }).getByRole('button')).toHaveText(['arrivals.knots']);
  await expect(flow.inspector.getByRole('group', { name: 'Feeds' }).getByRole('button')).toHaveText(['speeds.kmh']);
  await flow.fit();
  await expect(flow.canvas.locator('.node.lit[data-kind=dataObjects] small')).toHaveText(['knots', 'knots', 'kmh']);
  await expect(flow.canvas.locator('.edge.lit')).toHaveCount(4);
});

test('a failed run shows on the graph, with its bad rows in the Runs view, and is resumed there', async ({ page, flow, lake }) => {
  await buildHarbour(lake, 'Alma,10\nBirte,0\nCarla,-1\n');
  await flow.open('actions.keep-slow');
  await flow.inspector.getByRole('button', { name: 'Run', exact: true }).click();
  await flow.command('Run the feed harbour');
  await expect(flow.action('keep-slow').getByRole('img', { name: 'failed' })).toBeVisible();

  await page.getByRole('link', { name: 'Show the run' }).click();
  await expect(page.getByRole('list', { name: 'Timeline' }).getByRole('link')).toHaveText([/keep-slow/, /average/]);
  await page.getByRole('link', { name: 'Failed constraints' }).click();
  const rows = page.getByRole('table', { name: 'Rows that broke the constraint' });
  await expect(cells(rows, 1)).toHaveText(['Birte', '0.0']);
  await expect(cells(rows, 2)).toHaveText(['Carla', '-1.0']);

  await buildHarbour(lake);
  await page.getByRole('button', { name: 'Resume' }).click();
  await page.getByRole('link', { name: 'Log', exact: true }).click();
  await expect(page.getByRole('list', { name: 'Log' })).toContainText('average: 2 rows to speeds.');
  await expect(page.getByRole('img', { name: 'count over 1 run, from 0 to 3' })).toBeVisible();
  await page.getByRole('region', { name: 'About the action' }).getByRole('link', { name: 'Flow' }).click();
  await expect(flow.action('keep-slow')).toContainText('3 rows');
});

test('a long run counts its rows on the graph, outlives a reload, and is cancelled', async ({ page, flow, lake }) => {
  await buildHarbour(lake);
  const endless = 'select ship, cast(a + b as double) kmh from calls, (select explode(sequence(1, 100000)) a), (select explode(sequence(1, 100000)) b)';
  await lake.write(HARBOUR_FILE, HARBOUR.replace(/select ship[^"]*/, endless));
  await flow.open();
  await flow.button('Run').click();
  await flow.command('Run everything');
  await expect(flow.action('average')).toContainText(/[\d,]+ rows…/);

  await page.reload();
  const seen = await flow.action('average').filter({ hasText: 'rows…' }).innerText();
  await expect(flow.action('average')).not.toHaveText(seen, { useInnerText: true });
  await page.getByRole('link', { name: 'Runs', exact: true }).click();
  await page.getByRole('button', { name: 'Cancel' }).click();
  await expect(page.getByRole('list', { name: 'Runs' }).getByRole('img', { name: 'cancelled' })).toBeVisible();
});
