import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Page } from '@playwright/test';
import { expectAccessible } from '../support/axe';
import { cells, choose, command, giveName } from '../support/controls';
import { csv } from '../support/fixes';
import { type Lake, PASSWORD } from '../support/lake';
import { ferry, NORTH_SEA, SHIPS, tanker } from '../support/ships';
import { expect, test } from '../support/test';
import { httpError, LOST_CONNECTION } from '../support/watchdog';

const OURS = `dataObjects.ours {
  type = ViewDataObject
  inputId = ships
  zone = application
  filters = [{ type = AttributeFilter, column = ship_type, attribute = fleet, exceptGroups = [harbour] }]
}`;

async function signIn(page: Page, name: string, password = PASSWORD): Promise<void> {
  await page.getByRole('textbox', { name: 'Name' }).fill(name);
  await page.getByLabel('Password').fill(password);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

async function changeUser(page: Page, from: string, to: string, address: string): Promise<void> {
  await command(page.getByRole('banner').getByRole('button', { name: from }), 'Sign out');
  await expect(page.getByRole('heading', { name: 'Sign in to Limna' })).toBeVisible();
  await page.goto(address);
  await signIn(page, to);
  await expect(page.getByRole('banner').getByRole('button', { name: to })).toBeVisible();
}

async function twoFleets(lake: Lake): Promise<void> {
  await lake.import('ships.csv', csv(SHIPS));
  await lake.write('config/ours.conf', OURS);
  await lake.addUser('keeper', 'admin', '--group', 'harbour');
}

function rail(page: Page) {
  return page.getByRole('navigation', { name: 'Views' }).getByRole('link');
}

test.beforeEach(({ watchdog }) => {
  // A page learns that its session has ended by being refused.
  watchdog.allow(httpError(401));
});

test('two users see different tracks on the same shared map, in its past and live', async ({ page, lake, map }) => {
  await twoFleets(lake);
  await lake.addUser('ferries', 'viewer', '--group', 'crews', '--attribute', 'fleet=ferry');
  await lake.addUser('tankers', 'viewer', '--group', 'crews', '--attribute', 'fleet=tanker');
  await page.goto('/');
  await signIn(page, 'keeper', 'a wrong password');
  await expect(page.getByRole('alert')).toHaveText('The name or the password is wrong.');
  await expectAccessible(page, 'the sign-in page');
  await signIn(page, 'keeper');
  await expect(page.getByRole('heading', { name: 'Zones' })).toBeVisible();
  await map.open('ours', { t: ferry(6).t, camera: NORTH_SEA });
  await map.shows({ vessels: [ferry(6), tanker(6)] });
  await map.button('Save the map…').click();
  await giveName(page, 'traffic');
  await map.button('Share…').click();
  const sharing = page.getByRole('dialog', { name: 'Share' });
  await choose(sharing.getByRole('combobox', { name: 'To' }), 'group');
  await sharing.getByRole('textbox', { name: 'Name' }).fill('crews');
  await sharing.getByRole('button', { name: 'Grant' }).click();
  await expect(sharing.getByRole('row', { name: /crews group read/ })).toBeVisible();
  await expectAccessible(page, 'sharing');
  await page.keyboard.press('Escape');
  // The address has a camera only if that is not the saved one.
  const shared = `/#/map?map=traffic&at=${NORTH_SEA.lon},${NORTH_SEA.lat},8.9`;

  await changeUser(page, 'keeper', 'ferries', shared);
  await map.isReady();
  await expect(map.size).toHaveText('13 fixes of 1 object');
  await map.shows({ vessels: [ferry(6)], nothing: [tanker(6)] });
  await expect(rail(page)).toHaveText(['Lake', 'Flow', 'Map', 'SQL', 'Docs']);
  await expect(page.getByRole('button', { name: /Import|Save the map|Share/ })).toHaveCount(0);

  await changeUser(page, 'ferries', 'tankers', shared);
  await map.isReady();
  await map.shows({ vessels: [tanker(6)], nothing: [ferry(6)] });
  await lake.command('replay', await lake.file('more.csv', csv([ferry(13), tanker(13)])), '--to', 'ships', '--speed', '1000000');
  await expect(map.size).toHaveText('14 fixes of 1 object');
  await map.goTo(tanker(13).t);
  await map.shows({ vessels: [tanker(13)], nothing: [ferry(13)] });

  await lake.command('user', 'remove', 'tankers');
  await expect(page.getByRole('heading', { name: 'Sign in to Limna' })).toBeVisible();
});

test('an admin adds a user, grants, views as them, and finds that in the audit log', async ({ page, lake, sql }) => {
  await twoFleets(lake);
  await page.goto('/#/admin');
  await signIn(page, 'keeper');
  await page.getByRole('button', { name: 'Add a user…' }).click();
  const form = page.getByRole('dialog', { name: 'User' });
  await form.getByRole('textbox', { name: 'Name' }).fill('pilot');
  await form.getByRole('button', { name: 'Add an attribute' }).click();
  await form.getByRole('textbox', { name: 'Attribute' }).fill('fleet');
  await form.getByRole('textbox', { name: 'Values' }).fill('tanker, tug');
  await expectAccessible(page, 'a new user');
  await form.getByRole('button', { name: 'Save' }).click();
  const pilot = page.getByRole('row', { name: /pilot viewer fleet: tanker, tug/ });
  await expect(pilot).toBeVisible();

  const tab = (name: string) => page.getByRole('navigation', { name: 'Parts of the administration' }).getByRole('link', { name });
  await tab('Grants').click();
  await page.getByRole('textbox', { name: 'Name' }).fill('pilot');
  await choose(page.getByRole('combobox', { name: 'Which' }), 'raw');
  await page.getByRole('button', { name: 'Grant', exact: true }).click();
  await expect(page.getByRole('row', { name: /pilot user raw zone read/ })).toBeVisible();
  await tab('Tokens').click();
  await page.getByRole('textbox', { name: 'User' }).fill('pilot');
  await page.getByRole('textbox', { name: 'Label' }).fill('plotter');
  await page.getByRole('button', { name: 'Make a token' }).click();
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await page.getByRole('button', { name: 'Copy' }).click();
  await expect(page.getByRole('button', { name: 'Copied' })).toBeVisible();
  const headers = { Authorization: `Bearer ${await page.evaluate(() => navigator.clipboard.readText())}` };
  expect(await (await page.request.get('/api/v1/session', { headers })).json()).toMatchObject({ user: 'pilot' });
  await expectAccessible(page, 'tokens');
  await page.getByRole('button', { name: /^Revoke/ }).click();
  await expect(page.getByText('No tokens yet.')).toBeVisible();
  expect((await page.request.get('/api/v1/session', { headers })).status()).toBe(401);

  await tab('Users').click();
  await pilot.getByRole('button', { name: 'View as' }).click();
  await expect(page.getByText('Viewing as pilot, viewer')).toBeVisible();
  await expect(page.locator('.zone-card h3')).toHaveText(['Raw', 'Application']);
  await sql.open();
  await sql.run('SELECT DISTINCT ship_type FROM ours');
  await expect(sql.result.getByRole('cell')).toHaveText(['tanker']);
  await page.getByRole('button', { name: 'Stop viewing' }).click();
  await tab('Audit log').click();
  await page.getByRole('textbox', { name: 'Words in the event' }).fill('select distinct');
  await page.getByRole('textbox', { name: 'User' }).fill('pilot');
  await page.keyboard.press('Enter');
  await expect(cells(page.getByRole('table', { name: 'Audit log' }), 1)).toContainText(['pilot', 'query', 'SELECT DISTINCT ship_type', 'keeper']);
});

test('a view is made on the canvas, an analyst builds on it, and an engineer approves their diff', async ({ page, lake, flow, sql }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await lake.addUser('builder', 'engineer');
  await lake.addUser('student', 'analyst');
  await page.goto('/#/flow');
  await signIn(page, 'builder');
  await flow.drag(flow.output(flow.object('ships')), await flow.inLane('access', 0.5));
  await flow.command('View with rules');
  await expect(flow.edge('ships', 'ships_view')).toHaveCount(1);
  await expect(flow.preview.getByRole('cell', { name: 'ferry' }).first()).toBeVisible();
  await flow.save();

  await changeUser(page, 'builder', 'student', '/#/flow');
  await expect(flow.graph.getByRole('option')).toHaveCount(1);
  await flow.object('ships_view').click();
  await flow.tool('Copy').click();
  await flow.isSettled();
  await flow.save();
  expect(await lake.read('config/users/student.conf')).toContain('ships_view_copy');
  await sql.open();
  await sql.run('SELECT count(*) AS fixes FROM ships_view');
  await command(page.getByRole('button', { name: 'Keep…' }), 'Promote to a pipeline…');
  await giveName(page, 'totals');
  const proposal = page.getByRole('region', { name: 'Proposal', exact: true });
  await expect(proposal.getByText('It is waiting for an engineer.')).toBeVisible();

  await changeUser(page, 'student', 'builder', '/');
  await rail(page).filter({ hasText: 'Reviews1' }).click();
  await expect(proposal.locator('.added').filter({ hasText: 'SELECT count(*) AS fixes FROM ships_view' })).toBeVisible();
  await expectAccessible(page, 'a proposal');
  await proposal.getByRole('button', { name: 'Approve' }).click();
  await proposal.getByRole('link', { name: 'Show it in the flow' }).click();
  await expect(flow.edge('ships_view', 'make-totals')).toHaveCount(1);
});

test('the workbench runs behind a proxy with a path prefix', async ({ page, lake, server, map, watchdog }) => {
  await twoFleets(lake);
  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.url?.startsWith('/lake/')) return void outgoing.writeHead(502).end();
    const onward = request(server.url + incoming.url, { method: incoming.method ?? 'GET', headers: incoming.headers }, (answer) => {
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  proxy.on('upgrade', (incoming, socket) => {
    const onward = request(server.url + (incoming.url ?? ''), { headers: incoming.headers }).on('error', () => socket.destroy());
    onward.end().on('upgrade', (answer, far, head) => {
      const lines = Object.entries(answer.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      socket.write(Buffer.concat([Buffer.from(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`), head]));
      far.on('error', () => socket.destroy()).pipe(socket.on('error', () => far.destroy())).pipe(far);
    });
  });
  await new Promise<void>((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  const host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  watchdog.otherHosts.push(host);
  watchdog.allow(LOST_CONNECTION);
  await lake.write('hosting.conf', `url = "http://${host}/lake"`);
  await server.kill();
  await server.start();

  await page.goto(`http://${host}/lake/#/map/ours?t=${new Date(ferry(6).t).toISOString()}&at=${NORTH_SEA.lon},${NORTH_SEA.lat},9&trail=0`);
  await signIn(page, 'keeper');

  await map.isReady();
  await map.shows({ vessels: [ferry(6), tanker(6)] });
  proxy.close().closeAllConnections();
});

test('a link to what a reader may not see is plain text, with no warning', async ({ page, lake }) => {
  await twoFleets(lake);
  await lake.addUser('guest', 'viewer');
  await lake.write('config/board.conf', 'dataObjects.board { type = DeltaLakeTableDataObject, zone = application }');
  await lake.write('catalog-docs/dataObjects/board.md', 'Made from [[ships]].\n');
  await page.goto('/#/docs/dataObjects/board');
  await signIn(page, 'guest');
  await expect(page.getByText('Made from ships.')).toBeVisible();
  await expect(page.getByText('Nothing is called')).toHaveCount(0);
  await expect(page.locator('.broken-link')).toHaveCount(0);
});
