// Works the controls by mouse and keys, as a user does, and reads them.

import { readFile } from 'node:fs/promises';
import { expect, type Locator, type Page } from '@playwright/test';

export async function typeOver(field: Locator, text: string): Promise<void> {
  await field.click();
  await field.page().keyboard.press('ControlOrMeta+A');
  await field.page().keyboard.type(text);
}

/** Opens the list, and goes to the option by the arrow keys. */
export async function choose(select: Locator, label: string): Promise<void> {
  const { keyboard } = select.page();
  await expect.poll(() => select.locator('option').allTextContents()).toContain(label);
  const place = (await select.locator('option').allTextContents()).indexOf(label);
  await select.click();
  await keyboard.press('Home');
  for (let step = 0; step < place; step++) await keyboard.press('ArrowDown');
  await keyboard.press('Enter');
  await expect(chosen(select)).toHaveText(label);
}

export function chosen(select: Locator): Locator {
  return select.locator('option:checked');
}

export async function command(button: Locator, name: string): Promise<void> {
  await button.click();
  await button.page().getByRole('menuitem', { name, exact: true }).click();
}

/** In the dialog that asks for one. */
export async function giveName(page: Page, name: string): Promise<void> {
  const dialog = page.getByRole('dialog', { name: 'Name' });
  await typeOver(dialog.getByRole('textbox', { name: 'Name' }), name);
  await page.keyboard.press('Enter');
  await expect(dialog).toBeHidden();
}

export async function downloaded(page: Page, start: () => Promise<void>): Promise<{ name: string; bytes: Buffer }> {
  const [download] = await Promise.all([page.waitForEvent('download', { timeout: 60_000 }), start()]);
  return { name: download.suggestedFilename(), bytes: await readFile(await download.path()) };
}

export async function boxOf(element: Locator): Promise<{ x: number; y: number; width: number; height: number }> {
  const box = await element.boundingBox();
  if (!box) throw new Error(`${element.toString()} is not on screen`);
  return box;
}

/** The cells of a grid's row, counted from 1. */
export function cells(grid: Locator, row: number): Locator {
  return grid.locator(`[role=row][aria-rowindex="${row + 1}"]`).getByRole('cell');
}

/** The first cell of each row, scrolling to those that are not in the page. */
export async function firstCells(grid: Locator): Promise<string[]> {
  const [count, texts] = [Number(await grid.getAttribute('aria-rowcount')) - 1, [] as string[]];
  for (let row = 1; row <= count; row++) {
    await cells(grid, row).first().scrollIntoViewIfNeeded();
    texts.push(await cells(grid, row).first().innerText());
  }
  return texts;
}

/** The `<dd>` that belongs to a `<dt>`. */
export function fact(within: Locator, name: string): Locator {
  return within.locator(`dt:text-is("${name}") + dd`);
}
