import { boxOf, choose, typeOver } from '../support/controls';
import { csv, type Fix, MINUTE, minute, placeAt, range } from '../support/fixes';
import { clockText } from '../support/map-view';
import { cameraIn } from '../support/mercator';
import { FERRY, FERRY_ID, ferry, NORTH_SEA, SHIPS } from '../support/ships';
import { expect, test } from '../support/test';

const DAY = 24 * 60;

test('playing goes backwards, and loops within a period', async ({ page, lake, map }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await map.open('ships', { t: minute(60), camera: NORTH_SEA }, '&speed=600');
  await map.button('Run backwards').click();
  await expect(map.clock).toHaveValue(clockText(minute(0)));
  await expect(map.playButton).toBeVisible();

  await map.brush(0.5, 0.75);
  await expect(page.getByRole('textbox', { name: 'End of the period' })).toHaveValue(clockText(minute(90)));
  await map.button('Loop').click();
  await map.playButton.click();
  const seen: number[] = [];
  const hasStartedOver = async () => seen.push(await map.time()) > 0 && seen.some((t, at) => t < (seen[at - 1] ?? t));
  await map.clockAdvances();
  await expect.poll(hasStartedOver, { intervals: [200] }).toBe(true);
  expect(seen.filter((t) => t < minute(60) || t > minute(90))).toEqual([]);
});

test('a stretch with nothing in view is skipped', async ({ lake, map }) => {
  await lake.import('ships.csv', csv([...FERRY, ...FERRY.map((fix) => ({ ...fix, t: fix.t + 30 * DAY * MINUTE }))]));
  await map.open('ships', { t: minute(DAY), camera: NORTH_SEA }, '&speed=1');
  await map.button('Skip empty').click();
  await map.playButton.click();
  await expect(map.clock).toHaveValue(/^2024-06-16 08:00/);
});

test('the axis zooms from years to seconds, and times are in the chosen zone', async ({ page, lake, map }) => {
  await lake.import('ships.csv', csv([{ ...ferry(0), t: Date.parse('2016-03-01') }, ...FERRY]));
  await map.open('ships', { t: minute(30), camera: NORTH_SEA });
  const ticks = map.scrubber.locator('.ticks');
  await expect(ticks).toContainText(/2018.*2022/);
  for (let press = 0; press < 12; press++) await map.button('Show less time').click();
  await expect(ticks).toContainText(/08:29:5\d/);

  await page.getByRole('combobox', { name: 'Time zone' }).selectOption('America/New York');
  const clock = page.getByRole('textbox', { name: 'Time, America/New_York' });
  await expect(clock).toHaveValue('2024-05-17 04:30:00');
  await expect(ticks).toContainText(/04:29:5\d/);
  await typeOver(clock, '2024-05-17 05:00');
  await page.keyboard.press('Enter');
  await map.shows({ vessels: [ferry(6)] });
  await map.button('Show all time').click();
  await expect(ticks).toContainText(/2018.*2022/);
});

test('the histogram counts the fixes in view', async ({ page, lake, map }) => {
  await lake.import('ships.csv', csv(FERRY));
  await map.open('ships', { t: minute(0), camera: { ...ferry(6), zoom: 9 } });
  const bars = async () => (await map.scrubber.locator('.density path').first().getAttribute('d'))?.match(/M/g)?.length;
  await expect.poll(bars).toBe(13);
  // The map is then 0.17° wide, and the fixes are 0.05° apart.
  for (let press = 0; press < 3; press++) await map.button('Zoom in').click();
  await expect.poll(() => cameraIn(page.url()).zoom).toBe(12);
  await expect.poll(bars).toBe(3);
});

test('one object is found and followed, and its stops and charts move the one cursor', async ({ page, lake, map }) => {
  const moored = range(13, 18).map((n): Fix => ({ ...ferry(12), t: ferry(n).t, others: { ship_type: 'ferry', draught: 3 } }));
  await lake.import('ships.csv', csv([...SHIPS, ...moored]));
  await map.open('ships', { t: minute(25), camera: NORTH_SEA });
  await map.sidebar.getByRole('textbox', { name: 'Find an object' }).fill('01');
  await expect(map.sidebar.getByRole('button', { name: /^2570/ })).toHaveCount(1);
  await page.keyboard.press('Enter');
  await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(FERRY_ID);

  await map.button('Follow').click();
  for (const t of [minute(25), minute(75)]) {
    await map.goTo(t);
    await expect.poll(() => cameraIn(page.url()).lon).toBeCloseTo(placeAt(FERRY, t).lon, 3);
  }

  await choose(map.inspector.getByRole('combobox', { name: 'Chart a column' }), 'draught');
  const chart = (name: string) => map.inspector.getByRole('figure', { name });
  await expect(chart('Speed, kn').locator('strong')).toHaveText(/^12\.[34]/);
  await expect(chart('draught').locator('strong')).toHaveText('4.5');
  const { x, y, width } = await boxOf(chart('draught').locator('svg'));
  await page.mouse.click(x + 0.9 * width, y + 10);
  await expect(chart('draught').locator('strong')).toHaveText('3');
  expect(Math.abs((await map.time()) - minute(162))).toBeLessThan(2 * MINUTE);

  await map.inspector.getByRole('list', { name: 'Stops' }).getByRole('button').click();
  await expect(map.clock).toHaveValue(clockText(minute(120)));
});
