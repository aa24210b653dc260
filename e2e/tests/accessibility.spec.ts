import { expectAccessible } from '../support/axe';
import { choose, fact } from '../support/controls';
import { csv } from '../support/fixes';
import { buildHarbour } from '../support/harbour';
import { BASEMAP_READY } from '../support/map-view';
import { bothShips, ferry, NORTH_SEA, SHIPS } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError } from '../support/watchdog';

test.describe('axe finds nothing serious, light or dark, in', () => {
  test('the lake and its dialogs', async ({ page, lake }) => {
    await page.goto('/');
    await expect(page.getByText('Drop a file anywhere to begin')).toBeVisible();
    await expectAccessible(page, 'an empty lake');

    await lake.import('ships.csv', `${csv(SHIPS)}a bad record\n`);
    await expect(page.getByRole('link', { name: 'Play ships' })).toBeVisible();
    await expectAccessible(page, 'the zones');

    await page.getByRole('region', { name: 'Adjusted' }).getByRole('link').click();
    for (const [tab, grid] of Object.entries({ Rows: 'Rows', Schema: 'Columns', Versions: 'Versions', 'Raw files': 'Raw files', Rejects: 'Rejects' })) {
      await page.getByRole('navigation', { name: 'Parts of the data object' }).getByRole('link', { name: tab }).click();
      await expect(page.getByRole('table', { name: grid })).toBeVisible();
      await expectAccessible(page, tab);
    }

    for (const [key, name] of Object.entries({ 'Control+K': 'Search', '?': 'Keyboard shortcuts' })) {
      await page.keyboard.press(key);
      await expect(page.getByRole('dialog', { name })).toBeVisible();
      await expectAccessible(page, name);
      await page.keyboard.press('Escape');
      await expect(page.getByRole('dialog', { name })).toBeHidden();
    }
  });

  test('the map', async ({ page, server, map }) => {
    await page.goto('/#/map');
    await expect(page.getByText('Nothing to play yet')).toBeVisible();
    await expectAccessible(page, 'an empty map');

    await server.push('ships', SHIPS);
    await map.open('ships', { t: 'live', camera: { ...NORTH_SEA, lon: 3.6 } });
    await choose(map.colorBy, 'ship_type');
    await map.pick(ferry(12));
    await expect(fact(map.inspector, 'ship_type')).toBeVisible();
    await expectAccessible(page, 'a live map with a legend, a tooltip and the inspector');

    await page.keyboard.press('v');
    await map.brush(0.2, 0.8);
    await map.ask('Who was here?');
    await expect(map.rows).toBeVisible();
    await expectAccessible(page, 'a question and its answer');
    await map.button('Add a layer…').click();
    await expectAccessible(page, 'adding a layer');
  });

  test('the SQL view', async ({ page, lake, sql, watchdog }) => {
    watchdog.allow(httpError(400));
    await lake.import('ships.csv', csv(SHIPS));
    await sql.open();
    await sql.run("SELECT *, NULL AS nothing FROM fixes('ships') LIMIT 5 -- the first few");
    await expect(sql.result).toBeVisible();
    await expectAccessible(page, 'a result');
    await page.getByRole('button', { name: 'Plan', exact: true }).click();
    await expect(page.getByRole('table', { name: 'Plan' })).toBeVisible();
    await expectAccessible(page, 'a plan');

    await sql.run('SELECT tonnage FROM ships ');
    await expect(page.getByRole('alert')).toBeVisible();
    await expectAccessible(page, 'an error');
  });

  test('the flow and the runs', async ({ page, lake, flow }) => {
    await flow.open();
    await expectAccessible(page, 'an empty flow');

    await buildHarbour(lake, 'Alma,0\n');
    await expect(flow.object('calls')).toBeVisible();
    await flow.object('calls').click();
    await flow.inspector.getByRole('button', { name: /^knots/ }).click();
    await flow.inspector.getByRole('button', { name: /more settings/ }).last().click();
    await flow.button('Text').click();
    await expect(page.getByRole('textbox', { name: /^Text of/ })).toContainText('usual');
    await expectAccessible(page, 'a table with its form, lineage and text');

    await flow.button('Close the text').click();
    await flow.tool('Join').click();
    await expect(flow.field('Left column')).toBeVisible();
    await flow.button('Run').click();
    await expect(page.getByRole('menuitem').first()).toBeFocused();
    await expectAccessible(page, 'a join with a fault, and a menu');
    await flow.command('Run everything');
    await expectAccessible(page, 'the diff');

    await expect(lake.command('run')).rejects.toThrow();
    await page.goto('/#/runs');
    for (const tab of ['Timeline', 'Log', 'Failed constraints']) {
      await page.getByRole('navigation', { name: 'Parts of the run' }).getByRole('link', { name: tab }).click();
      await expectAccessible(page, tab);
    }
  });

  test('an import', async ({ page, lake, importer, watchdog }) => {
    watchdog.allow(httpError(400));
    await lake.import('ships.csv', csv(SHIPS));
    await page.goto('/');
    await importer.drop(await lake.file('cut.json', '[{"lon": 3'));
    await expect(page.getByRole('alert')).toBeVisible();
    await expectAccessible(page, 'a failure');

    await importer.drop(await lake.file('ships.csv', csv(bothShips(12, 14))));
    await expect(page.getByRole('radio', { name: 'Skip exact repeats' })).toBeVisible();
    await expect(importer.smallMap.locator(BASEMAP_READY)).toBeVisible();
    await expectAccessible(page, 'a preview');
  });
});
