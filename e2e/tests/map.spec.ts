import type { Locator } from '@playwright/test';
import { choose, chosen, fact } from '../support/controls';
import { csv, MINUTE, minute, type Place, placeAt } from '../support/fixes';
import { clockText, type MapView, UNTIL_DRAWN } from '../support/map-view';
import { addressParameter, cameraIn } from '../support/mercator';
import { FERRY, FERRY_ID, ferry, NORTH_SEA, SHIPS, TANKER, TANKER_ID } from '../support/ships';
import { expect, test } from '../support/test';

const NOW = minute(104);
const [FERRY_NOW, TANKER_NOW] = [placeAt(FERRY, NOW), placeAt(TANKER, NOW)];

test.beforeEach(async ({ lake, map }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await map.open('ships', { t: NOW, camera: NORTH_SEA });
  await map.shows({ vessels: [FERRY_NOW, TANKER_NOW] });
});

test('hovering names a vessel, and a click inspects it', async ({ page, map }) => {
  const { x, y } = await map.pointAt(TANKER_NOW);
  await page.mouse.move(x, y);
  await expect(page.getByRole('tooltip')).toContainText(TANKER_ID);
  await expect(page.getByRole('tooltip')).toContainText('Latest fix 4 min before');
  await page.mouse.move(x, y + 60);
  await expect(page.getByRole('tooltip')).toBeHidden();

  await map.pick(FERRY_NOW);
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(FERRY_ID);
  await expect(fact(map.inspector, 'Longitude')).toHaveText('3.52000°');
  await expect(fact(map.inspector, 'Latitude')).toHaveText('56.10800°');
  // 3.10 km east and 2.22 km north in ten minutes.
  await expect(fact(map.inspector, 'Speed')).toHaveText('12.4 kn · 22.9 km/h');
  await expect(fact(map.inspector, 'Course')).toHaveText('54°');
  await expect(fact(map.inspector, 'Fixes')).toHaveText('13');
  await expect(fact(map.inspector, 'ship_type')).toHaveText('ferry');

  await page.keyboard.press('Escape');
  await expect(map.inspector).toBeHidden();
});

test('vessels have the colours of the legend, by a text and by a number', async ({ map }) => {
  const legend = map.sidebar.getByLabel('Legend');
  await choose(map.colorBy, 'draught');
  await expect(legend).toHaveText(/≤ 4\.5\s*draught\s*≥ 12\.5/);
  const ramp = await colorsOf(legend.locator('div'), 'background-image');
  await expectColor(map, FERRY_NOW, ramp.at(0));
  await expectColor(map, TANKER_NOW, ramp.at(-1));

  await choose(map.colorBy, 'ship_type');
  await expect(legend.getByRole('listitem')).toContainText(['ferry', 'tanker']);
  const swatch = async (name: string) => (await colorsOf(legend.getByTitle(name).locator('.swatch'), 'background-color'))[0];
  expect(await swatch('ferry')).not.toEqual(await swatch('tanker'));
  await expectColor(map, FERRY_NOW, await swatch('ferry'));
  await expectColor(map, TANKER_NOW, await swatch('tanker'));
});

test('arrows step, and Space plays and pauses', async ({ page, map }) => {
  await expect(chosen(map.speed)).toHaveText('60×');
  for (const [key, t] of [
    ['ArrowRight', minute(104.5)],
    ['Shift+ArrowLeft', minute(99.5)],
    ['ArrowLeft', minute(99)],
    ['End', minute(120)],
    ['Home', minute(0)],
  ] as const) {
    await page.keyboard.press(key);
    await expect(map.clock, key).toHaveValue(clockText(t));
  }

  await page.keyboard.press('Space');
  await expect(map.pauseButton).toBeVisible();
  await map.clockAdvances();
  await page.keyboard.press('Space');
  await expect(map.playButton).toBeVisible();
  const paused = await map.time();
  await map.shows({ vessels: [placeAt(FERRY, paused)] });
  await expect(map.clock).toHaveValue(clockText(paused));
});

test('the speed sets how fast time passes', async ({ map }) => {
  await map.goTo(minute(0));
  await choose(map.speed, '1×');
  const started = Date.now();
  await map.playButton.click();
  await map.clockAdvances();
  expect((await map.time()) - minute(0)).toBeLessThanOrEqual(Date.now() - started);

  // At the first speed of 60× the two hours would outlast the wait.
  await choose(map.speed, '3,600×');
  await expect(map.clock).toHaveValue(clockText(minute(120)));
  await expect(map.playButton).toBeVisible();
});

test('a trail reaches as far back as is chosen', async ({ map }) => {
  const ago = (minutes: number) => placeAt(FERRY, NOW - minutes * MINUTE);
  await map.shows({ vessels: [FERRY_NOW], nothing: [ago(6)] });
  await choose(map.trail, '15 minutes');
  await map.shows({ lines: [ago(6)], nothing: [ago(20), ago(-6)] });
  await choose(map.trail, 'Whole track');
  await map.shows({ lines: [ago(6), ago(20), ferry(1)] });
});

test('the address restores the time, the camera and the selection', async ({ page, map }) => {
  const t = minute(43);
  await map.goTo(t);
  await map.pick(placeAt(FERRY, t));
  await choose(map.colorBy, 'ship_type');
  await page.getByRole('button', { name: 'Zoom in' }).click();
  await expect.poll(() => cameraIn(page.url()).zoom).toBe(10);
  const { x, y } = await map.pointAt(NORTH_SEA);
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 80, y + 40, { steps: 4 });
  // Letting go while the pointer moves would fling the map.
  await expect.poll(() => cameraIn(page.url()).lon).toBeLessThan(NORTH_SEA.lon - 0.05);
  await page.mouse.up();
  const address = page.url();
  expect(addressParameter(address, 'select')).toBe(FERRY_ID);

  await page.goto('about:blank');
  await page.goto(address);
  await map.isReady();
  await expect(map.clock).toHaveValue(clockText(t));
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(FERRY_ID);
  await expect(chosen(map.colorBy)).toHaveText('ship_type');
  await map.shows({ vessels: [placeAt(FERRY, t)] });
  expect(cameraIn(page.url())).toEqual(cameraIn(address));
});

test('Back returns to the map as it was left', async ({ page, map, sql }) => {
  const t = minute(43);
  await map.goTo(t);
  await map.pick(placeAt(FERRY, t));
  await expect(page).toHaveURL(/select=/);
  await map.inspector.getByRole('link', { name: 'Query' }).click();
  await expect(sql.result).toHaveAttribute('aria-rowcount', '14');

  await page.goBack();
  await map.isReady();
  await expect(map.clock).toHaveValue(clockText(t));
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(FERRY_ID);
  await map.shows({ vessels: [placeAt(FERRY, t)] });

  await page.goForward();
  await expect(sql.editor).toContainText(FERRY_ID);
});

test('another table can be chosen, and Back returns to the first', async ({ page, lake, map }) => {
  await lake.import('buoy.csv', csv([ferry(0)]));
  await choose(map.sidebar.getByRole('combobox', { name: 'Map' }), 'buoy');
  await expect(map.size).toHaveText('1 fix of 1 object');
  await map.isReady();
  await map.shows({ vessels: [ferry(0)] });

  await page.goBack();
  await expect(map.size).toHaveText('26 fixes of 2 objects');
  await map.shows({ vessels: [FERRY_NOW, TANKER_NOW] });
});

async function colorsOf(element: Locator, property: string): Promise<number[][]> {
  const value = await element.evaluate((node, name) => getComputedStyle(node).getPropertyValue(name), property);
  return [...value.matchAll(/rgb\((\d+), (\d+), (\d+)\)/g)].map((match) => match.slice(1).map(Number));
}

async function expectColor(map: MapView, place: Place, color: number[] | undefined): Promise<void> {
  await expect.poll(async () => (await map.picture()).colorAt(place), UNTIL_DRAWN).toEqual(color);
}
