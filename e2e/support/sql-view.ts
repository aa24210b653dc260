import { expect, type Locator, type Page } from '@playwright/test';

export class SqlView {
  readonly editor: Locator;
  readonly completions: Locator;
  readonly result: Locator;

  constructor(private readonly page: Page) {
    this.editor = page.getByRole('region', { name: 'Editor' }).locator('[contenteditable=true]');
    this.completions = page.getByRole('listbox', { name: 'Completions' }).getByRole('option');
    this.result = page.getByRole('table', { name: 'Result' });
  }

  async open(): Promise<void> {
    await this.page.goto('/#/sql');
    await expect(this.editor).toBeFocused();
  }

  /** Types over what is there. */
  async write(query: string): Promise<void> {
    await this.editor.focus();
    await this.page.keyboard.press('ControlOrMeta+A');
    await this.page.keyboard.press('Delete');
    await this.page.keyboard.type(query);
  }

  /** Picks a name from those that typing has brought up. */
  async complete(name: string): Promise<void> {
    await this.completions.filter({ has: this.page.getByText(name, { exact: true }) }).click();
  }

  async run(query: string): Promise<void> {
    await this.write(query);
    await this.page.keyboard.press('Control+Enter');
  }
}
