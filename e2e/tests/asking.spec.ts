import type { Page } from '@playwright/test';
import { whoWasIn } from '../support/brute-force';
import { cells, command, firstCells, giveName } from '../support/controls';
import { csv, type Fix, MINUTE, minute, type Place, placeAt, range } from '../support/fixes';
import { clockText, UNTIL_DRAWN } from '../support/map-view';
import { addressParameter, type Camera, cameraIn, distance } from '../support/mercator';
import { FERRY, FERRY_ID, ferry, NORTH_SEA, SHIPS, TANKER_ID } from '../support/ships';
import { expect, test } from '../support/test';
import { needVirginiaBeach, readVirginiaBeach, VIRGINIA_BEACH } from '../support/virginia-beach';
import { httpError } from '../support/watchdog';

const place = (lon: number, lat: number): Place => ({ lon, lat });

/** As the address has them. */
async function polygonAndPeriod(page: Page): Promise<[Place[], [number, number]]> {
  await expect(page).toHaveURL(/period=.*shape=/);
  const { polygon } = JSON.parse(addressParameter(page.url(), 'shape') ?? '') as { polygon: [number, number][] };
  const corners = polygon.map(([lon, lat]) => place(lon, lat));
  const [from = NaN, to = NaN] = (addressParameter(page.url(), 'period') ?? '').split(',').map((time) => Date.parse(time));
  await expect(page.getByRole('textbox', { name: 'Start of the period' })).toHaveValue(clockText(from));
  return [corners, [from, to]];
}

interface Case {
  prepare(): { fixes: Fix[]; path?: string };
  camera: Camera;
  corners: Place[];
}

const CASES: Record<string, Case> = {
  'real AIS from Virginia Beach': {
    prepare() {
      needVirginiaBeach();
      return { fixes: readVirginiaBeach(), path: VIRGINIA_BEACH };
    },
    camera: { lon: -76.25, lat: 36.97, zoom: 10 },
    corners: [place(-76.3, 37.03), place(-76.14, 37.02), place(-76.2, 36.99), place(-76.12, 36.93), place(-76.29, 36.96)],
  },
  'generated ships, some with no fix inside': {
    prepare() {
      const fix = (ship: number, n: number): Fix => ({ id: `${100 + ship}`, t: minute(10 * n), lon: 2 + 0.2 * n + 0.13 * (ship % 7), lat: 55.85 + 0.013 * ship });
      return { fixes: range(0, 12).flatMap((n) => range(0, 29).map((ship) => fix(ship, n))) };
    },
    camera: NORTH_SEA,
    corners: [place(3.4, 56.14), place(3.52, 56.13), place(3.45, 56.05), place(3.5, 55.95), place(3.41, 55.96)],
  },
};

for (const [name, own] of Object.entries(CASES)) {
  test(`${name}: a polygon and a period find what brute force finds, the map is saved, and the query promoted`, async ({ page, lake, server, map, flow }) => {
    const { fixes, path = await lake.file('ais.csv', csv(fixes)) } = own.prepare();
    const report = await lake.command('import', path, '--name', 'ais');
    const [, amount, unit] = /maxGap = (\d+) (minute|hour)/.exec(report) ?? [];
    const [maxGap, first, last] = [Number(amount) * (unit === 'hour' ? 60 : 1) * MINUTE, fixes.at(0)?.t ?? NaN, fixes.at(-1)?.t ?? NaN];
    const t = Math.round((first + last) / 2 / MINUTE) * MINUTE;
    await map.open('ais', { t, camera: own.camera });

    await map.drawByClicks('polygon', own.corners);
    await map.brush(0.4, 0.6);
    const [corners, period] = await polygonAndPeriod(page);
    expect(corners).toHaveLength(own.corners.length);
    for (const [at, corner] of corners.entries()) {
      expect(distance(await map.pointAt(corner), await map.pointAt(own.corners[at] ?? corner))).toBeLessThan(2);
    }
    expect(period.map((end) => ((end - first) / (last - first)).toFixed(2))).toEqual(['0.40', '0.60']);
    const expected = whoWasIn(fixes, corners, period, maxGap);
    expect(expected.length).toBeGreaterThan(3);
    expect(expected.length, 'the period matters').toBeLessThan(whoWasIn(fixes, corners, [first, last], maxGap).length);

    await map.ask('Who was here?');
    await expect(map.layerSql).toContainText("tracks('ais'");
    expect((await firstCells(map.rows)).sort()).toEqual(expected);

    await map.button('Save the map…').click();
    await giveName(page, 'approach');
    await expect(page).toHaveURL(/#\/map\?map=approach$/);
    expect(JSON.parse(await lake.read('research/maps/approach.json'))).toMatchObject({ layers: [{ name: 'Who was here?' }, { table: 'ais' }] });

    const address = page.url();
    await page.goto('about:blank');
    await page.goto(address);
    await map.isReady();
    await expect(map.clock).toHaveValue(clockText(t));
    await expect(page.getByRole('textbox', { name: 'End of the period' })).toHaveValue(clockText(period[1]));
    await expect(map.rows).toBeVisible();
    expect((await firstCells(map.rows)).sort()).toEqual(expected);
    await map.button('Zoom in').click();
    await expect.poll(() => page.url().includes('at=') && cameraIn(page.url())).toEqual({ ...own.camera, zoom: own.camera.zoom + 1 });

    await command(map.button('Keep…'), 'Promote to a pipeline…');
    await giveName(page, 'visitors');
    await expect(flow.graph.locator('[data-key="actions.make-visitors"]')).toHaveAttribute('aria-selected', 'true');
    await expect(flow.object('visitors')).toBeVisible();
    await lake.command('run', '--feed-sel', 'visitors');
    expect(await server.sql('SELECT id FROM application.visitors ORDER BY id')).toEqual(expected.map((id) => ({ id })));
  });
}

test.describe('of two ships', () => {
  test.beforeEach(async ({ server, map }) => {
    await server.push('ships', SHIPS);
    await map.open('ships', { t: minute(0), camera: NORTH_SEA });
  });

  test('a line is measured, and tells who crossed it and which way', async ({ page, map }) => {
    await map.drawByClicks('line', [place(3.425, 55.95), place(3.425, 56.15)]);
    // A degree of latitude is 111.3 km here.
    await expect(page.getByRole('region', { name: 'Ask' }).getByRole('heading')).toHaveText(/^22\.\d+ km · 1[12]\.?\d* nmi$/);
    await map.ask('Who crossed, and which way?');
    await expect(cells(map.rows, 1)).toContainText([TANKER_ID, /08:43:/, /^right to left$/]);
    await expect(cells(map.rows, 2)).toContainText([FERRY_ID, /09:2[45]:/, /^left to right$/]);
  });

  test('a row leads to its object and time, a click on the map to its row, and the SQL can be changed', async ({ page, map, watchdog }) => {
    watchdog.allow(httpError(400));
    await map.drawByDrag('box', place(3.3, 56.15), place(3.5, 55.95));
    await map.ask('How long did they stay?');
    // At 0.04° and 0.05° in ten minutes.
    await expect(cells(map.rows, 1)).toContainText([TANKER_ID, /^(49\.\d|50(\.\d)?)$/]);
    await expect(cells(map.rows, 2)).toContainText([FERRY_ID, /^(39\.\d|40(\.\d)?)$/]);

    await cells(map.rows, 1).first().click();
    await expect(map.inspector.getByRole('heading', { level: 2 })).toHaveText(TANKER_ID);
    expect(Math.abs((await map.time()) - minute(25))).toBeLessThan(MINUTE);

    const { x, y } = await map.pointAt(placeAt(FERRY, minute(75)));
    await page.mouse.click(x, y);
    await expect(map.rows.locator('[aria-current=true]')).toContainText(FERRY_ID);

    await map.runSql("SELECT id, knots FROM tracks('ships') ");
    await expect(map.layerSql.locator('.cm-sql-error')).toHaveText('knots');
    await map.runSql("SELECT id, trip FROM tracks('ships') WHERE id LIKE '%1' ");
    await expect(map.rows).toHaveAttribute('aria-rowcount', '2');
    await map.shows({ lines: [ferry(3)] });
  });

  test('a circle tells where they stopped and who met whom', async ({ server, map }) => {
    const moored = (id: string, lat: number) => range(0, 6).map((n): Fix => ({ ...ferry(n), id, lon: 3.45, lat }));
    await server.push('ships', [...moored('3', 56.05), ...moored('4', 56.051)]);
    await map.drawByDrag('circle', place(3.45, 56.05), place(3.5, 56.05));
    await map.ask('Where did they stop?');
    await expect(cells(map.rows, 1)).toContainText(['3', /08:00:00/, /^60/]);
    await expect(map.rows).toHaveAttribute('aria-rowcount', '3');
    await map.ask('Who met whom?');
    await expect(cells(map.rows, 1)).toContainText(['3', '4', /08:/, /^111/]);
    await expect(map.rows).toHaveAttribute('aria-rowcount', '2');
  });

  test('a shape becomes a geofence, whose events show as they happen', async ({ page, server, map }) => {
    await map.drawByDrag('box', place(3.625, 56.15), place(3.725, 56.07));
    await page.getByRole('button', { name: 'Save as a geofence…' }).click();
    await giveName(page, 'east');
    await expect(map.liveButton).toHaveAttribute('aria-pressed', 'true');
    await expect(map.layer('Events of east')).toContainText('0 rows');
    await expect.poll(() => server.sql('SELECT name FROM research.east'), UNTIL_DRAWN).toEqual([{ name: 'east' }]);

    await server.push('ships', [ferry(13), ferry(14), ferry(15)]);
    await expect(cells(map.rows, 1)).toContainText([FERRY_ID, 'exit']);
    await expect(cells(map.rows, 2)).toContainText([FERRY_ID, 'enter']);
  });
});
