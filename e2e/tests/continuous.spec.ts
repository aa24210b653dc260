import { UNTIL_DRAWN } from '../support/map-view';
import { bothShips, ferry, SHIPS } from '../support/ships';
import { expect, test } from '../support/test';

test('with Live on, a result follows the feed in place, and stays as it was when that is switched off', async ({ page, server, sql }) => {
  const live = page.getByRole('switch', { name: 'Live' });
  await server.push('ships', SHIPS);
  await sql.open();
  await sql.write("SELECT count(*) AS fixes FROM fixes('ships') [PAST 1 DAY] GROUP BY id");
  await live.click();
  await expect(sql.result.getByRole('cell')).toHaveText(['13', '13']);

  await server.push('ships', [ferry(13)]);
  await expect(sql.result.getByRole('cell')).toHaveText(['13', '14']);
  await expect(page).toHaveURL(/live=1/);
  await page.reload();
  await expect(live).toBeChecked();
  await expect(sql.result.getByRole('cell')).toHaveText(['13', '14']);

  await live.click();
  await server.push('ships', bothShips(14, 14));
  await expect(page.getByText('2 rows, stopped')).toBeVisible();
  await expect(sql.result.getByRole('cell')).toHaveText(['13', '14']);

  await sql.write('SELECT median(lon) FROM ships');
  await live.click();
  await expect(page.getByRole('alert')).toContainText('[PAST 1 HOUR]');
});

test('a continuous query goes on the map, with its rows on the timeline and in a list that leads to each', async ({ page, server, sql, map }) => {
  await server.push('ships', SHIPS);
  await sql.open();
  await sql.write("SELECT id, t, lon, lat FROM fixes('ships') [LAST 2]");
  await page.getByRole('switch', { name: 'Live' }).click();
  await page.getByRole('link', { name: 'Show on the map' }).click();
  await map.isReady();
  const [listed, marks] = [map.sidebar.getByRole('list', { name: 'Latest events' }).getByRole('button'), map.scrubber.locator('.marks path')];
  await expect(listed).toHaveCount(2);
  await expect(marks).toHaveAttribute('d', 'M1000 0v1');

  await server.push('ships', [ferry(24)]);
  await expect(marks).toHaveAttribute('d', 'M500 0v1M1000 0v1');
  await listed.last().click();
  await expect.poll(() => map.time()).toBe(ferry(12).t);
  await expect(map.inspector).toBeVisible();

  await map.layer('Query').getByRole('button', { name: 'Hide' }).click();
  await expect(marks).toHaveCount(0);
});

test('a geofence made on the canvas runs once it is saved', async ({ page, server, flow }) => {
  await page.setViewportSize({ width: 1440, height: 900 });
  await server.push('ships', SHIPS);
  await flow.open();
  await flow.drag(flow.output(flow.object('ships')), await flow.inLane('application', 0.5));
  await flow.command('Geofence');
  await expect(flow.preview.getByRole('cell', { name: 'enter' })).toHaveCount(2);
  await flow.save();

  const events = () => server.sql('SELECT event, area, change FROM ships_events').catch(() => []);
  await expect.poll(events, UNTIL_DRAWN).toEqual(Array(2).fill({ event: 'enter', area: 'north', change: 'insert' }));
  await page.goto('/');
  await expect(page.getByRole('table', { name: 'Live feeds' }).getByRole('row', { name: /fence-ships/ })).toContainText('Running');
});

test('a source that cannot connect shows as a problem, with its cause', async ({ page, lake, server }) => {
  await server.push('ships', SHIPS);
  const source = `dataObjects.ships-source.source { type = WebSocketSource, url = "${server.url.replace('http', 'ws')}/nothing" }`;
  await lake.write('config/ships.conf', `${await lake.read('config/ships.conf')}\n${source}`);
  await page.goto('/');
  await expect(page.getByRole('link', { name: '1 problem' })).toBeVisible();
  await expect(page.getByRole('table', { name: 'Live feeds' }).getByRole('row', { name: /ships/ })).toContainText(/404.*Retrying/);
});
