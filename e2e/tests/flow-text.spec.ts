// The canvas, the text beside it and the files on disk agree.

import { choose } from '../support/controls';
import { buildHarbour, HARBOUR, HARBOUR_FILE } from '../support/harbour';
import { expect, test } from '../support/test';

test.use({ viewport: { width: 1600, height: 900 } });

test.beforeEach(async ({ lake, flow }) => {
  await buildHarbour(lake);
  await flow.open('dataObjects.speeds');
  await expect(flow.field('Zone')).toHaveValue('application');
});

test('an edit in the form shows in the text, and one in the text on the canvas', async ({ page, flow, lake }) => {
  await flow.button('Text').click();
  const text = page.getByRole('textbox', { name: `Text of ${HARBOUR_FILE}` });
  await choose(flow.field('Zone'), 'research');
  await expect(text).toContainText('zone = research');

  await text.getByText('zone = research').dblclick({ position: { x: 120, y: 8 } });
  await page.keyboard.type('access');
  await expect(flow.object('speeds')).toHaveAttribute('data-zone', 'access');
  await expect(flow.field('Zone')).toHaveValue('access');

  await page.reload();
  await expect(flow.field('Zone')).toHaveValue('access');
  expect(await lake.read(HARBOUR_FILE)).toBe(HARBOUR);
  await flow.save();
  expect(await lake.read(HARBOUR_FILE)).toBe(HARBOUR.replace('application', 'access'));
});

test('a value from a template says where it is from, and is overridden only on demand', async ({ page, flow, lake }) => {
  await flow.open('dataObjects.calls');
  const origin = flow.inspector.getByText('From ${usual} in config/harbour.conf, line 3.');
  await expect(origin).toBeVisible();
  await expect(flow.inspector.locator('[inert] select[aria-label="Save mode"]')).toHaveValue('Overwrite');

  await page.getByRole('button', { name: 'Override here' }).click();
  await expect(origin).toBeHidden();
  await choose(flow.field('Save mode'), 'Append');
  await flow.save();
  expect(await lake.read(HARBOUR_FILE)).toBe(HARBOUR.replace('0" }]\n', '0" }]\n    saveMode = Append\n'));
});

test('an edit on disk shows by itself, and one of the same line is a conflict', async ({ page, flow, lake }) => {
  await choose(flow.field('Zone'), 'research');
  await expect(flow.object('speeds')).toHaveAttribute('data-zone', 'research');
  const theirs = HARBOUR.replace('keep-slow', 'keep-legal');
  await lake.write(HARBOUR_FILE, theirs);
  await flow.fit();
  await expect(flow.action('keep-legal')).toBeAttached();
  await expect(flow.object('speeds')).toHaveAttribute('data-zone', 'research');

  await lake.write(HARBOUR_FILE, `# Theirs too.\n${theirs.replace('application', 'access')}`);
  await page.getByRole('button', { name: 'Resolve the conflict' }).click();
  await expect(flow.review.locator('pre')).toHaveText(['zone = research', 'zone = access']);
  const save = flow.review.getByRole('button', { name: 'Save', exact: true });
  await expect(save).toBeDisabled();
  await flow.review.getByRole('button', { name: 'Keep mine' }).click();
  await save.click();

  await expect(flow.button('Saved')).toBeVisible();
  expect(await lake.read(HARBOUR_FILE)).toBe(`# Theirs too.\n${theirs.replace('application', 'research')}`);
});

test('a broken file shows its error over the last good graph, and is mended in the text', async ({ page, flow, lake, server }) => {
  await lake.write(HARBOUR_FILE, `${HARBOUR}}`);
  await expect(page.getByRole('alert').first()).toContainText(`${HARBOUR_FILE}, line ${HARBOUR.split('\n').length}:`);
  await page.reload();
  await expect(flow.object('speeds')).toBeVisible();
  expect(await server.sql('SELECT count(*) AS n FROM arrivals')).toEqual([{ n: 4 }]);

  await page.getByRole('button', { name: 'Show the text' }).click();
  await page.getByRole('textbox', { name: `Text of ${HARBOUR_FILE}` }).click();
  await page.keyboard.press('ControlOrMeta+End');
  await page.keyboard.press('Backspace');
  await flow.save();
  expect(await lake.read(HARBOUR_FILE)).toBe(HARBOUR);
});
