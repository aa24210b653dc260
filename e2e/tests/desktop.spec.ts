import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Child } from '../support/child';
import { test } from '../support/desktop';
import { csv, minute, placeAt } from '../support/fixes';
import { BASEMAP_READY, mapAddress, UNTIL_DRAWN } from '../support/map-view';
import { cameraIn } from '../support/mercator';
import { Picture } from '../support/picture';
import { built } from '../support/programs';
import { LISTENING } from '../support/server';
import { FERRY, NORTH_SEA, SHIPS, TANKER } from '../support/ships';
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

test('the desktop program serves its lake, and SIGTERM ends it cleanly', async ({ lake, screenEnv }) => {
  const desktop = new Child(built('limna-desktop'), ['--lake', lake.folder], screenEnv);
  try {
    const url = await desktop.prints(LISTENING);
    expect(await (await fetch(`${url}/api/v1/lake`)).text()).toContain('"ships"');
    expect(await desktop.stop('SIGTERM'), desktop.output).toBe(0);
  } finally {
    await desktop.stop('SIGKILL');
  }
});
