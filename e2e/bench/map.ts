// Opens, seeks and plays the map of a served lake, and prints what that took as lines of JSON. `tests/bench` calls it.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { type Browser, chromium as browsers, expect, type Page } from '@playwright/test';
import { build } from 'esbuild';
import { boxOf } from '../support/controls';
import { MapView } from '../support/map-view';
import { cameraIn } from '../support/mercator';
import { coloredCells } from '../support/picture';
import { CHECKOUT, chromium, CHROMIUM_OPTIONS } from '../support/programs';
import { quantile } from './timing';
import type { Peer, StartPeer } from './trips-layer';
import { openUnwatched } from './unwatched';

const START = Date.parse('2024-06-01T00:00:00Z');
const [SPEED, TRAIL_SECONDS, PLAYED_SECONDS] = [60, 900, 20];
const SEEKS = [0.8, 0.3, 0.95, 0.5, 0.2, 0.7, 0.35];
const LIVE_OBJECTS = 10_000;
const WINDOW = { width: 1440, height: 900 };
const PATIENCE = { timeout: 300_000 };

const [address = '', job = '', table = '', amount = ''] = process.argv.slice(2);

/** Of the processes that run pages. */
async function memoryMiB(browser: Browser): Promise<number> {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send('SystemInfo.getProcessInfo');
  const ids = processInfo.filter(({ type }) => type === 'renderer').map(({ id }) => id);
  return Math.max(...execFileSync('ps', ['-o', 'rss=', '-p', ids.join()], { encoding: 'utf8' }).trim().split(/\s+/).map(Number)) / 1_024;
}

/** In the page. */
async function meanFrame(seconds: number): Promise<number> {
  const start = performance.now();
  let frames = 0;
  for (; performance.now() - start < seconds * 1_000; frames++) await new Promise(requestAnimationFrame);
  return (performance.now() - start) / frames;
}

/** The page's time at the end of the first frame that has all the objects, and all of their trails if those count. */
function timeWhenDrawn(page: Page, needsTrails: boolean): Promise<number> {
  return page.evaluate(async (needsTrails) => {
    while (document.querySelector('.objects small')?.textContent !== '5,000 in view' || (needsTrails && document.querySelector('.layer[aria-busy=true]'))) {
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now();
  }, needsTrails);
}

async function seek(page: Page, map: MapView, t: number): Promise<number> {
  await map.clock.fill(new Date(t).toISOString());
  const pressed = page.evaluate(async () => {
    await new Promise((resolve) => { addEventListener('keydown', resolve, { once: true, capture: true }); });
    const start = performance.now();
    while (!document.querySelector('.layer[aria-busy=true]') && performance.now() - start < 2_000) await new Promise((resolve) => setTimeout(resolve, 2));
    return document.querySelector('.layer[aria-busy=true]') ? start : NaN;
  });
  await page.evaluate(() => 0);
  await page.keyboard.press('Enter');
  const start = await pressed;
  return (await timeWhenDrawn(page, true)) - start;
}

/** As a user first meets a table of so many seconds: with nothing in the address but its name. */
async function openAndSeek(browser: Browser, seconds: number): Promise<void> {
  const page = await browser.newPage({ viewport: WINDOW });
  const map = new MapView(page);
  await page.goto(`${address}/#/map/${table}`);
  const first = await timeWhenDrawn(page, false);
  const early = await seek(page, map, START + 600 * seconds);
  await expect(map.size).toContainText('of 5,000 objects', PATIENCE);
  await expect(page.locator('.density path').first()).toHaveAttribute('d', /M/, PATIENCE);
  const counted = await page.evaluate(() => performance.now());
  const seeks = [];
  for (const share of SEEKS) {
    seeks.push(await seek(page, map, START + 1_000 * share * seconds));
    await page.waitForTimeout(500);
  }
  await map.playButton.click();
  await page.waitForTimeout(PLAYED_SECONDS * 1_000);
  // A seek to a chunk that is there already waits for nothing, and does not count.
  const fetched = seeks.filter(Number.isFinite);
  expect(fetched.length, 'seeks that had to fetch').toBeGreaterThan(SEEKS.length / 2);
  console.log(JSON.stringify({ first, early, counted, seek: quantile(fetched, 0.5), memory: await memoryMiB(browser) }));
}

async function raceDeckGl(browser: Browser): Promise<void> {
  const page = await browser.newPage({ viewport: WINDOW });
  const map = new MapView(page);
  const from = 1_800;
  await page.goto(`${address}/#/map/${table}?t=${new Date(START + from * 1_000).toISOString()}&speed=${SPEED}&trail=${TRAIL_SECONDS}`);
  await timeWhenDrawn(page, true);
  await expect(map.size).toBeVisible(PATIENCE);
  const [ours, { lon, lat, zoom }, { width, height }] = [coloredCells(await map.screenshot()), cameraIn(page.url()), await boxOf(map.basemap)];
  await map.playButton.click();
  const frame = await page.evaluate(meanFrame, PLAYED_SECONDS);
  const played = ((await map.time()) - START) / 1_000 - from;
  await expect(page.getByText('density'), 'it drew fixes').toBeHidden();
  expect(played / SPEED / PLAYED_SECONDS, 'the share of the time that it did not wait for fixes').toBeGreaterThan(0.9);
  await page.close();

  const peer = await browser.newPage({ viewport: { width: Math.round(width), height: Math.round(height) } });
  const bundle = await build({ entryPoints: [join(CHECKOUT, 'e2e/bench/trips-layer.ts')], bundle: true, minify: true, write: false, logLevel: 'error' });
  await peer.goto(`${address}/healthz`);
  await peer.addScriptTag({ content: bundle.outputFiles[0]?.text });
  const handle = await peer.evaluateHandle(
    ([table, camera, trail]) => (window as unknown as { startPeer: StartPeer }).startPeer(table, [...camera], trail),
    [table, [lon, lat, zoom], TRAIL_SECONDS] as const,
  );
  await handle.evaluate((own: Peer, from) => own.drawAt(from), from);
  const theirs = coloredCells(await peer.screenshot(PATIENCE));
  const shared = [...theirs].filter((cell) => ours.has(cell)).length;
  expect(shared / Math.max(ours.size, theirs.size), 'the share of the picture that both draw on').toBeGreaterThan(0.8);
  const peerFrame = await handle.evaluate(
    async (own: Peer, [from, speed, seconds]) => {
      const start = performance.now();
      let frames = 0;
      for (; performance.now() - start < seconds * 1_000; frames++) {
        await own.drawAt(from + ((performance.now() - start) / 1_000) * speed);
      }
      return (performance.now() - start) / frames;
    },
    [from, SPEED, PLAYED_SECONDS] as const,
  );
  console.log(JSON.stringify({ frame, 'peer frame': peerFrame }));
}

/** Each object reports once a second, as it goes round a circle of its own. */
async function feed(second: number): Promise<void> {
  const line = (id: number) => {
    const angle = id + second / (200 + (id % 97));
    const [lon, lat] = [-40 + (id % 125) * 0.04 + 0.03 * Math.cos(angle), 30 + Math.floor(id / 125) * 0.04 + 0.03 * Math.sin(angle)];
    return `{"id":${id},"time":${START / 1_000 + second},"lon":${lon.toFixed(5)},"lat":${lat.toFixed(5)}}\n`;
  };
  const body = Array.from({ length: LIVE_OBJECTS }, (_, id) => line(id)).join('');
  const answer = await fetch(`${address}/api/v1/streams/${table}`, { method: 'POST', headers: { 'Content-Type': 'application/x-ndjson' }, body });
  expect(await answer.json()).toEqual({ accepted: LIVE_OBJECTS, rejected: 0 });
}

async function followLive(browser: Browser, seconds: number): Promise<void> {
  let sent = 0;
  const [start, stop] = [Date.now(), new AbortController()];
  await feed(sent++);
  const feeding = (async () => {
    while (!stop.signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, start + sent * 1_000 - Date.now()));
      await feed(sent++);
    }
  })();
  const evaluate = await openUnwatched(browser, `${address}/#/map/${table}?t=live&speed=1&trail=60&at=-37.5,31.6,6.5`, WINDOW);
  for (let fifth = 0; fifth < 5; fifth++) {
    const [frames, memories] = [[] as number[], [] as number[]];
    for (let part = 0; part < 10; part++) {
      frames.push(await evaluate(meanFrame, seconds / 50));
      memories.push(await memoryMiB(browser));
    }
    await expect.poll(() => evaluate(() => document.querySelector('.objects small')?.textContent), PATIENCE).toBe('10,000 in view');
    const clock = await evaluate(() => document.querySelector<HTMLInputElement>('.clock')?.value ?? '');
    const behind = sent - 1 - (Date.parse(`${clock}Z`) - START) / 1_000;
    console.log(JSON.stringify({ frame: quantile(frames, 0.5), memory: quantile(memories, 0.5), behind }));
  }
  stop.abort();
  await feeding;
}

const args = [...CHROMIUM_OPTIONS, '--use-angle=swiftshader', '--enable-unsafe-swiftshader'];
const browser = await browsers.launch({ executablePath: chromium(), args });
try {
  if (job === 'open') await openAndSeek(browser, Number(amount));
  else if (job === 'race') await raceDeckGl(browser);
  else await followLive(browser, Number(amount));
} finally {
  await browser.close();
}
