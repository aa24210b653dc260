// Searches a served lake for some data objects, opens their pages, and prints what that took as JSON. `tests/bench` calls it.

import { chromium as browsers, expect } from '@playwright/test';
import { chromium, CHROMIUM_OPTIONS } from '../support/programs';
import { quantile, timed } from './timing';

const [url = '', ...ids] = process.argv.slice(2);
const browser = await browsers.launch({ executablePath: chromium(), args: [...CHROMIUM_OPTIONS, '--disable-gpu'] });
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(`${url}/#/docs`);
  await expect(page.getByRole('heading', { level: 2 })).toHaveText('Overview', { timeout: 60_000 });
  const [searches, pages] = [[] as number[], [] as number[]];
  for (const id of ids) {
    await page.keyboard.press('Control+K');
    await expect(page.locator('#found li').first()).toBeVisible();
    // Only a search for something has a second entry that leads into the lake.
    const isFound = '#found-1 [href$="#database"]';
    searches.push(await timed(page, 'input', isFound, () => page.getByRole('combobox', { name: 'Search' }).fill(id)));
    pages.push(await timed(page, 'keydown', `.page-heading h2[title="${id}"]`, () => page.keyboard.press('Enter')));
  }
  console.log(JSON.stringify({ 'search in a browser': quantile(searches, 0.5), 'page in a browser': quantile(pages, 0.5) }));
} finally {
  await browser.close();
}
