import { csv } from '../support/fixes';
import { SHIPS } from '../support/ships';
import { expect, test } from '../support/test';

test('Ctrl K finds a table or a column, and jumps there', async ({ page, lake, map }) => {
  const palette = page.getByRole('dialog', { name: 'Search' });
  const matches = palette.getByRole('listbox').getByRole('option');
  const search = async (text: string) => {
    await page.keyboard.press('Control+K');
    await expect(palette.getByRole('combobox', { name: 'Search' })).toBeFocused();
    await page.keyboard.type(text);
  };
  await lake.import('ships.csv', csv(SHIPS));
  await page.goto('/');
  await expect(page.getByRole('heading', { name: 'Zones' })).toBeVisible();

  await search('draught');
  await expect(matches).toHaveText([/ships\s*Column draught/, /in the lake/, /on the map/]);
  await page.keyboard.press('Enter');
  await expect(page.getByRole('table', { name: 'Columns' })).toBeVisible();
  await expect(palette).toBeHidden();

  await search('shi');
  await expect(matches.first()).toHaveText(/^ships\s*adjusted/);
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowDown');
  await expect(matches.and(palette.getByRole('option', { selected: true }))).toHaveText(/ships\s*on the map/);
  await page.keyboard.press('Enter');
  await expect(map.size).toHaveText('26 fixes of 2 objects');
});

test('? lists the shortcuts, unless it is being typed', async ({ page, sql }) => {
  const shortcuts = page.getByRole('dialog', { name: 'Keyboard shortcuts' });
  await sql.open();
  await sql.write('?');
  await expect(sql.editor).toHaveText('?');
  await expect(shortcuts).toBeHidden();

  await page.getByRole('link', { name: 'Lake', exact: true }).click();
  await page.keyboard.press('?');
  await expect(shortcuts.getByText('Play or pause')).toBeVisible();
  await page.keyboard.press('Escape');
  await expect(shortcuts).toBeHidden();
});
