// Opens, pans and edits the graph of a served lake, and prints what that took as JSON. `tests/bench` calls it.

import { chromium as browsers, expect, type Page } from '@playwright/test';
import { FlowView } from '../support/flow-view';
import { chromium, CHROMIUM_OPTIONS } from '../support/programs';
import { quantile, timed } from './timing';

const FRAMES = 360;
const STEP_PX = 12;
/** It turns back after so many frames, which keeps even the small graph in view. */
const FRAMES_ONE_WAY = 60;
const RENAMES = 5;

/** The time of each frame, with the wheel turned once in each. */
async function pan(page: Page, stepPx: number): Promise<number[]> {
  const { times, places } = await page.evaluate(
    async ([frames, oneWay, stepPx]) => {
      const [times, places] = [[] as number[], new Set<string>()];
      for (let [frame, last] = [0, performance.now()]; frame < frames; frame++) {
        const deltaY = Math.floor(frame / oneWay) % 2 === 0 ? stepPx : -stepPx;
        document.querySelector('.canvas')?.dispatchEvent(new WheelEvent('wheel', { deltaY, bubbles: true, cancelable: true }));
        await new Promise(requestAnimationFrame);
        places.add(document.querySelector<HTMLElement>('.picture')?.style.transform ?? '');
        times.push(performance.now() - last);
        last = performance.now();
      }
      return { times, places: places.size };
    },
    [FRAMES, FRAMES_ONE_WAY, stepPx] as const,
  );
  expect(places, 'the places that the graph was panned to').toBeGreaterThanOrEqual(FRAMES_ONE_WAY);
  return times;
}

const [address = '', table = ''] = process.argv.slice(2);
// Otherwise every frame would take a sixtieth of a second, however little work it has.
const args = [...CHROMIUM_OPTIONS, '--disable-frame-rate-limit', '--disable-gpu-vsync', '--disable-gpu'];
const browser = await browsers.launch({ executablePath: chromium(), args });
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const flow = new FlowView(page);
  const isChecked = () => expect(page.getByText('Checking…')).toBeHidden({ timeout: 60_000 });
  await page.goto(`${address}/#/import`);
  const link = page.getByRole('link', { name: 'Flow', exact: true });
  await expect(page.getByRole('heading', { level: 1 })).not.toBeEmpty();

  const open = await timed(page, 'click', '.node', () => link.click());
  await isChecked();
  const near = await pan(page, STEP_PX);
  await flow.fit();
  const far = await pan(page, STEP_PX / 6);
  const nodes = await page.locator('.minimap .shapes').evaluateAll((paths) => paths.flatMap((path) => path.getAttribute('d')?.match(/M/g) ?? []).length);

  await page.getByRole('textbox', { name: 'Find a node' }).fill(table);
  await page.keyboard.press('Enter');
  const renames = [];
  for (let count = 0; count < RENAMES; count++) {
    await isChecked();
    await flow.inspector.locator('.entry-name').fill(`renamed_${count}`);
    renames.push(await timed(page, 'change', `[data-key="dataObjects.renamed_${count}"]`, () => page.keyboard.press('Enter')));
    await expect(flow.inspector.locator('.entry-name')).toHaveAttribute('value', `renamed_${count}`);
  }
  await isChecked();
  await expect(page.getByRole('button', { name: /^Problems/ })).toHaveText('Problems');

  const mean = (times: number[]) => times.reduce((sum, time) => sum + time) / times.length;
  console.log(JSON.stringify({ nodes, open, frame: mean(near), 'slow frame': quantile(near, 0.95), 'frame, all in view': mean(far), edit: quantile(renames, 0.5) }));
} finally {
  await browser.close();
}
