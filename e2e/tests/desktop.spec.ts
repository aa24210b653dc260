import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Child } from '../support/child';
import { test } from '../support/desktop';
import { csv, minute, placeAt } from '../support/fixes';
import { PASSWORD } from '../support/lake';
import { BASEMAP_READY, mapAddress, UNTIL_DRAWN } from '../support/map-view';
import { cameraIn } from '../support/mercator';
import { Picture } from '../support/picture';
import { built } from '../support/programs';
import { LISTENING } from '../support/server';
import { FERRY, ferry, NORTH_SEA, SHIPS, TANKER } from '../support/ships';
import { expect } from '../support/test';

test.skip(process.platform !== 'linux', 'needs Xvfb and WebKitWebDriver, which only Linux has');

test.beforeEach(async ({ lake }) => {
  await lake.init();
  await lake.import('ships.csv', csv(SHIPS));
});

test('the desktop window draws vessels where the data puts them', async ({ lake, driver }) => {
  await driver.open(built('limna-desktop'), ['--lake', lake.folder]);
  await driver.find('[aria-label=Adjusted] a');
  const { origin } = new URL(await driver.address());

  const shipsAt = (t: number) => [placeAt(FERRY, t), placeAt(TANKER, t)];
  await driver.goTo(origin + mapAddress('ships', { t: minute(24), camera: NORTH_SEA }));
  await expect(async () => {
    const picture = new Picture(await driver.screenshot(BASEMAP_READY), cameraIn(await driver.address()));
    picture.check({ vessels: shipsAt(minute(24)), nothing: shipsAt(minute(87.5)) });
  }).toPass(UNTIL_DRAWN);
});

test('the desktop window saves a raw file in the downloads folder', async ({ lake, driver, downloads }) => {
  await driver.open(built('limna-desktop'), ['--lake', lake.folder]);
  await driver.click('[aria-label=Raw] a');
  await driver.click('[aria-label="Download ships.csv"]');
  await expect(async () => {
    expect(await readFile(join(downloads, 'ships.csv'), 'utf8')).toBe(csv(SHIPS));
  }).toPass({ timeout: 20_000 });
});

test('a new lake is made, filled, played and edited, and all is there again after quitting', async ({ lake, driver, xdotool }) => {
  const answer = async (title: string, path: string) => {
    const dialog = ['--onlyvisible', '--name', title];
    await xdotool('search', '--sync', ...dialog);
    // The dialog drops keys while it is still reading a folder.
    await expect(async () => {
      await xdotool('search', ...dialog, 'windowfocus', '--sync', 'sleep', '0.5', 'key', 'slash', 'sleep', '0.5', 'key', 'ctrl+a');
      await xdotool('type', '--delay', '40', path);
      await xdotool('sleep', '0.5', 'key', 'Return');
      await expect.poll(() => xdotool('search', ...dialog).catch(() => 'closed'), { timeout: 10_000 }).toBe('closed');
    }).toPass({ timeout: 50_000 });
  };
  const press = (keys: string) => xdotool('search', '--sync', '--onlyvisible', '--name', '· Limna$', 'windowfocus', '--sync', 'key', keys);
  const [folder, node] = [join(lake.scratch, 'harbour <b>'), '[data-key="dataObjects.ferries"]'];

  await driver.open(built('limna-desktop'), []);
  await driver.click('a[href=new]');
  await answer('Name the new lake', folder);
  await driver.find('.rail');
  await press('ctrl+i');
  await answer('Choose files to import', await lake.file('ferries.csv', csv(SHIPS)));
  await driver.find('.review-map');
  await driver.click('//button[normalize-space()="Import"][not(@disabled)]');
  await driver.find(BASEMAP_READY);
  const clock = () => driver.evaluate('document.querySelector("[role=slider][aria-label=Time]").getAttribute("aria-valuetext")');
  await driver.find('[aria-label=Pause]');
  const started = await clock();
  await expect.poll(clock).not.toBe(started);

  await press('ctrl+2');
  await driver.find('.stage-of-flow[aria-busy=false]');
  const below = async () => (await driver.box(node)).y - (await driver.box('[data-key="dataObjects.ferries-source"]')).y;
  await driver.drag(node, { x: 0, y: 150 });
  await expect.poll(below).toBeGreaterThan(100);
  await driver.find('.stage-of-flow[aria-busy=false]');
  await press('ctrl+4');
  await driver.type('.cm-content', ' -- never saved');
  await xdotool('search', '--onlyvisible', '--name', '· Limna$', 'windowsize', '--sync', '1200', '700');
  await expect.poll(() => driver.evaluate('innerWidth')).toBe(1200);
  await press('ctrl+2');
  await driver.find(node);
  await press('ctrl+q');
  await expect.poll(() => existsSync(join(folder, 'data/server.json'))).toBe(false);
  await driver.forget();

  await driver.open(built('limna-desktop'), []);
  expect(await driver.text('.start-screen li strong')).toBe('harbour <b>');
  await expect.poll(() => driver.evaluate('innerWidth')).toBe(1200);
  await driver.click('.start-screen li a');
  await driver.find(node);
  await expect.poll(below).toBeGreaterThan(50);
  await press('ctrl+4');
  await expect.poll(() => driver.text('.cm-content')).toContain('never saved');
});

test('the start screen connects to a hosted lake, whose page can ask nothing of the app', async ({ lake, driver, screenEnv }) => {
  await lake.addUser('north', 'engineer');
  const hosted = new Child(built('limna'), ['serve', '--listen', '127.0.0.1:0', '--lake', lake.folder], screenEnv);
  try {
    const url = await hosted.prints(LISTENING);
    await driver.open(built('limna-desktop'), ['--lake', lake.scratch]);
    expect(await driver.text('[role=alert]')).toContain('is not a lake');
    const start = await driver.address();
    await driver.type('[name=address]', `${url}\uE007`);
    await driver.type('[name=name]', 'north');
    await driver.type('[name=password]', `${PASSWORD}\uE007`);
    await driver.find('[aria-label=Adjusted] a');

    for (const command of ['plugin:dialog|open', 'plugin:notification|notify', 'plugin:window|close']) {
      expect(await driver.evaluate(`__TAURI_INTERNALS__.invoke('${command}', {})`)).toContain('not allowed');
    }
    await driver.evaluate(`void (location.href = '${start}demo')`);
    await driver.click('[aria-label=Adjusted] a');
    expect(await driver.address()).toContain(url);
  } finally {
    await hosted.stop('SIGKILL');
  }
});

test('its server wants the token, a second start joins the first, and failures and fences are notified', async ({ lake, screenEnv }) => {
  await lake.write(
    'config/watch.conf',
    `dataObjects.calls.type = DeltaLakeTableDataObject
     actions.watch { type = ContinuousQueryAction, inputIds = [ships], outputId = calls, startFrom = now
       sql = "SELECT id, event, name FROM fence_events('ships', (SELECT '<Zero>' AS name, ST_MakeEnvelope(-1, -1, 1, 1) AS geometry))" }
     dataObjects.broken.type = DeltaLakeTableDataObject
     actions.break { type = CopyAction, inputId = ships, outputId = broken, transformer.sqlCode = "select nothing from ships" }`,
  );
  const notices = new Child('dbus-monitor', ['interface=org.freedesktop.Notifications'], screenEnv);
  const desktop = new Child(built('limna-desktop'), ['--demo', '--lake', lake.folder], screenEnv);
  try {
    await desktop.prints(/(has data of its own)/);
    await promisify(execFile)(built('limna-desktop'), ['--lake', 'lake'], { cwd: lake.scratch, env: { ...process.env, ...screenEnv } });
    const url = await desktop.prints(LISTENING);
    for (const path of ['/', '/api/v1/lake', '/?ticket=guessed']) expect((await fetch(url + path)).status).toBe(401);
    const { token } = JSON.parse(await lake.read('data/server.json')) as { token: string };
    const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'text/csv' };

    await expect(lake.command('run', '--feed-sel', 'ids:break')).rejects.toThrow('nothing');
    await notices.prints(/(Run \d+ failed)/);
    let id = 0;
    await expect(async () => {
      id += 1;
      const body = csv([{ ...ferry(20), id: String(id), lon: 0, lat: 0 }]);
      expect((await fetch(`${url}/api/v1/streams/ships`, { method: 'POST', headers, body })).status).toBe(200);
      expect(notices.output).toMatch(/fence events? in calls[^]*enter · &lt;Zero&gt;"/);
    }).toPass({ timeout: 60_000, intervals: [2000] });
    expect(await desktop.stop('SIGTERM'), desktop.output).toBe(0);
  } finally {
    await Promise.all([desktop.stop('SIGKILL'), notices.stop('SIGKILL')]);
  }
});
