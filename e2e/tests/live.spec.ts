import { boxOf } from '../support/controls';
import { csv, minute, placeAt } from '../support/fixes';
import { clockText } from '../support/map-view';
import { bothShips, FERRY, ferry, NORTH_SEA, SHIPS, tanker } from '../support/ships';
import { expect, test } from '../support/test';
import { LOST_CONNECTION } from '../support/watchdog';

test.beforeEach(async ({ server, map }) => {
  await server.push('ships', SHIPS);
  await map.open('ships', { t: 'live', camera: NORTH_SEA });
  await expect(map.liveButton).toHaveAttribute('aria-pressed', 'true');
  await map.shows({ vessels: [ferry(12)] });
});

test('dragging the timeline back leaves Live, and one click returns', async ({ page, server, map }) => {
  const { x, y, width, height } = await boxOf(map.scrubber);
  await page.mouse.move(x + width - 2, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.375, y + height / 2, { steps: 5 });
  await page.mouse.up();

  await expect(map.liveButton).toHaveAttribute('aria-pressed', 'false');
  await expect.poll(async () => Math.abs((await map.time()) - minute(45))).toBeLessThan(20_000);
  const rewound = await map.time();
  await map.shows({ vessels: [placeAt(FERRY, rewound)], nothing: [ferry(12)] });

  await server.push('ships', bothShips(13, 13));
  await expect(map.size).toHaveText('28 fixes of 2 objects');
  await map.shows({ vessels: [placeAt(FERRY, rewound)], nothing: [ferry(13)] });
  await expect(map.clock).toHaveValue(clockText(rewound));

  await map.liveButton.click();
  await expect(map.liveButton).toHaveAttribute('aria-pressed', 'true');
  await map.shows({ vessels: [ferry(13)], nothing: [placeAt(FERRY, rewound)] });
});

test('a lost connection shows, and the map resumes with no gap or repeat', async ({ page, lake, server, map, watchdog }) => {
  const warning = page.getByRole('alert').filter({ hasText: 'Connection lost' });
  await server.push('ships', bothShips(13, 13));
  await expect(map.size).toHaveText('28 fixes of 2 objects');

  watchdog.allow(LOST_CONNECTION);
  await server.kill();
  await expect(warning).toBeVisible();
  await map.shows({ vessels: [ferry(13)] });
  // One fix comes while the page cannot hear of it. Its count differs from any batch that might be repeated.
  await lake.import('meanwhile.csv', csv([ferry(14)]), '--name', 'ships');

  await server.start();
  await server.push('ships', [tanker(14), ...bothShips(15, 15)]);
  await expect(warning).toBeHidden();
  await map.shows({ vessels: [ferry(15), tanker(15)], nothing: [ferry(13)] });
  await expect(map.size).toHaveText('32 fixes of 2 objects');
});
