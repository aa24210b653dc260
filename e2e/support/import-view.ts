import { expect, type Locator, type Page } from '@playwright/test';
import { typeOver } from './controls';

const COPY = 1;

export class ImportView {
  readonly firstRows: Locator;
  readonly smallMap: Locator;
  readonly importButton: Locator;
  /** What the finished imports have to say. */
  readonly reports: Locator;

  constructor(private readonly page: Page) {
    this.firstRows = page.getByRole('table', { name: 'First rows' });
    this.smallMap = page.locator('.review-map');
    this.importButton = page.getByRole('button', { name: 'Import', exact: true });
    this.reports = page.locator('.reports');
  }

  /** Drags a file in from outside the browser. The page gets trusted events, as from a file manager. */
  async drop(path: string): Promise<void> {
    await expect(this.page.getByRole('heading', { level: 1 })).not.toBeEmpty();
    const browser = await this.page.context().newCDPSession(this.page);
    const drag = (type: 'dragEnter' | 'dragOver' | 'drop') =>
      browser.send('Input.dispatchDragEvent', {
        type,
        x: 700,
        y: 400,
        data: { items: [], files: [path], dragOperationsMask: COPY },
      });
    await drag('dragEnter');
    await drag('dragOver');
    await expect(this.page.getByText('Drop to import')).toBeVisible();
    await drag('dragOver');
    await drag('drop');
    await browser.detach();
    await expect(this.page.getByText('Drop to import')).toBeHidden();
  }

  field(label: string): Locator {
    return this.page.getByRole('combobox', { name: label, exact: true });
  }

  async enter(label: string, text: string): Promise<void> {
    await typeOver(this.field(label), text);
    await this.page.keyboard.press('Tab');
  }

  async expectRoles(id: string, time: string, lon: string, lat: string): Promise<void> {
    for (const [label, column] of Object.entries({ 'Object id': id, Time: time, Longitude: lon, Latitude: lat })) {
      await expect(this.field(label), label).toHaveValue(column);
    }
  }

  async confirm(headline: string): Promise<void> {
    await this.importButton.click();
    await expect(this.reports.getByText(headline, { exact: true })).toBeVisible();
  }
}
