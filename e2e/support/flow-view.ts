import { expect, type Locator, type Page } from '@playwright/test';
import { boxOf } from './controls';

export interface Point {
  x: number;
  y: number;
}

export async function middleOf(element: Locator): Promise<Point> {
  const { x, y, width, height } = await boxOf(element);
  return { x: x + width / 2, y: y + height / 2 };
}

export class FlowView {
  readonly canvas: Locator;
  readonly graph: Locator;
  readonly inspector: Locator;
  readonly preview: Locator;
  /** What follows the pointer during a drag. */
  readonly dragNote: Locator;
  readonly message: Locator;
  readonly review: Locator;

  constructor(private readonly page: Page) {
    this.canvas = page.locator('.canvas');
    this.graph = page.getByRole('listbox', { name: 'Lineage graph' });
    this.inspector = page.getByRole('region', { name: 'Inspector' });
    this.preview = page.getByRole('table', { name: 'Preview' });
    this.dragNote = page.locator('.drag-note');
    this.message = page.locator('.flow-message');
    this.review = page.getByRole('dialog', { name: 'Review the changes' });
  }

  async open(selection = ''): Promise<void> {
    await this.page.goto(`/#/flow/${selection}`);
    await this.isSettled();
  }

  /** No edit is on its way. */
  async isSettled(): Promise<void> {
    await expect(this.page.locator('.stage-of-flow')).toHaveAttribute('aria-busy', 'false');
  }

  object(id: string): Locator {
    return this.graph.locator(`[data-key="dataObjects.${id}"]`);
  }

  action(id: string): Locator {
    return this.graph.locator(`[data-key="actions.${id}"]`);
  }

  edge(from: string, to: string): Locator {
    return this.canvas.locator(`.edge[data-from$=".${from}"][data-to$=".${to}"]`);
  }

  output(node: Locator): Locator {
    return node.locator('[data-port=out]');
  }

  tool(label: string): Locator {
    return this.page.getByRole('region', { name: 'Palette' }).getByRole('button', { name: label, exact: true });
  }

  button(name: string): Locator {
    return this.page.locator('.flow-toolbar').getByRole('button', { name, exact: true });
  }

  field(name: string): Locator {
    return this.inspector.getByLabel(name, { exact: true });
  }

  /** In the middle of a lane, at a share of its height. */
  async inLane(zone: string, down: number): Promise<Point> {
    const { x, y, width, height } = await boxOf(this.canvas.locator(`.lane[data-zone=${zone}]`));
    return { x: x + width / 2, y: y + height * down };
  }

  /** Presses and moves, and does not let go. */
  async hold(from: Locator | Point, to: Locator | Point): Promise<void> {
    const [start, end] = ['x' in from ? from : await middleOf(from), 'x' in to ? to : await middleOf(to)];
    await this.page.mouse.move(start.x, start.y);
    await this.page.mouse.down();
    await this.page.mouse.move(end.x, end.y, { steps: 6 });
  }

  async drag(from: Locator | Point, to: Locator | Point): Promise<void> {
    await this.hold(from, to);
    await this.page.mouse.up();
    await this.isSettled();
  }

  async command(name: string): Promise<void> {
    await this.page.getByRole('menuitem', { name, exact: true }).click();
    await this.isSettled();
  }

  async fit(): Promise<void> {
    await this.page.getByRole('button', { name: 'Fit the graph' }).click();
  }

  async save(): Promise<void> {
    await this.button('Review and save').click();
    await this.review.getByRole('button', { name: 'Save', exact: true }).click();
    await expect(this.button('Saved')).toBeVisible();
  }
}
