import { expect, type Locator, type Page } from '@playwright/test';
import { boxOf, command, typeOver } from './controls';
import type { Place } from './fixes';
import { type Camera, cameraIn, type Pixel, project } from './mercator';
import { type Drawing, Picture } from './picture';

export const BASEMAP_READY = '.basemap[data-basemap=ready]';
export const UNTIL_DRAWN = { timeout: 20_000, intervals: [100, 250] };

interface Opening {
  t: number | 'live';
  camera: Camera;
  trail?: 'all' | number;
}

/** Without trails, unless one is asked for. */
export function mapAddress(table: string, { t, camera, trail = 0 }: Opening): string {
  const time = t === 'live' ? t : new Date(t).toISOString();
  return `/#/map/${table}?t=${time}&at=${camera.lon},${camera.lat},${camera.zoom}&trail=${trail}`;
}

/** As the clock shows it. */
export function clockText(t: number): string {
  return new Date(t).toISOString().slice(0, 19).replace('T', ' ');
}

export class MapView {
  readonly basemap: Locator;
  readonly sidebar: Locator;
  readonly inspector: Locator;
  readonly leftOut: Locator;
  readonly colorBy: Locator;
  readonly clock: Locator;
  readonly scrubber: Locator;
  readonly playButton: Locator;
  readonly pauseButton: Locator;
  readonly liveButton: Locator;
  readonly speed: Locator;
  readonly trail: Locator;
  readonly rows: Locator;
  readonly layerSql: Locator;

  constructor(private readonly page: Page) {
    const timeline = page.getByRole('region', { name: 'Timeline' });
    this.basemap = page.locator(BASEMAP_READY);
    this.sidebar = page.getByRole('region', { name: 'Layer' });
    this.inspector = page.getByRole('region', { name: 'Selected object' });
    this.leftOut = this.sidebar.locator('.left-out').getByRole('listitem');
    this.colorBy = this.sidebar.getByRole('combobox', { name: 'Colour by' });
    this.clock = timeline.getByRole('textbox', { name: 'Time, UTC' });
    this.scrubber = timeline.getByRole('slider', { name: 'Time' });
    this.playButton = timeline.getByRole('button', { name: 'Play', exact: true });
    this.pauseButton = timeline.getByRole('button', { name: 'Pause' });
    this.liveButton = timeline.getByRole('button', { name: 'Live', exact: true });
    this.speed = timeline.getByRole('combobox', { name: 'Speed' });
    this.trail = timeline.getByRole('combobox', { name: 'Trail' });
    this.rows = page.getByRole('table', { name: 'Rows of the layer' });
    this.layerSql = page.getByRole('textbox', { name: 'SQL of the layer' });
  }

  /** `more` is added to the address. */
  async open(table: string, opening: Opening, more = ''): Promise<void> {
    await this.page.goto(mapAddress(table, opening) + more);
    await this.isReady();
  }

  async isReady(): Promise<void> {
    await expect(this.clock).toBeVisible();
    await expect(this.basemap).toBeVisible();
  }

  /** Such as `26 fixes of 2 objects`. */
  get size(): Locator {
    return this.sidebar.getByTitle('Show the rows');
  }

  button(name: string): Locator {
    return this.page.getByRole('main').getByRole('button', { name, exact: true });
  }

  layer(name: string): Locator {
    return this.sidebar.getByRole('group', { name, exact: true });
  }

  async addLayer(name: string): Promise<void> {
    await this.button('Add a layer…').click();
    await this.page.getByRole('dialog', { name: 'Add a layer' }).getByText(name, { exact: true }).click();
    await expect(this.layer(name)).toHaveAttribute('aria-busy', 'false');
  }

  async layerCommand(layer: string, name: string): Promise<void> {
    await command(this.layer(layer).getByRole('button', { name: 'More…' }), name);
  }

  /** Types over the query of the layer whose rows are open, and runs it. */
  async runSql(query: string): Promise<void> {
    await typeOver(this.layerSql, query);
    await this.page.keyboard.press('Control+Enter');
  }

  async drag(from: Pixel, to: Pixel): Promise<void> {
    await this.page.mouse.move(from.x, from.y);
    await this.page.mouse.down();
    await this.page.mouse.move(to.x, to.y, { steps: 3 });
    await this.page.mouse.up();
  }

  async drawByDrag(shape: 'box' | 'circle', from: Place, to: Place): Promise<void> {
    await this.button(`Draw a ${shape}`).click();
    await this.drag(await this.pointAt(from), await this.pointAt(to));
  }

  /** With a double click on the last place. */
  async drawByClicks(shape: 'polygon' | 'line', places: Place[]): Promise<void> {
    await this.page.getByRole('button', { name: `Draw a ${shape}` }).click();
    for (const place of places) {
      const { x, y } = await this.pointAt(place);
      await this.page.mouse.click(x, y, { clickCount: place === places.at(-1) ? 2 : 1 });
    }
  }

  /** Drags along the axis, between these shares of its length. */
  async brush(from: number, to: number): Promise<void> {
    const { x, y, width, height } = await boxOf(this.scrubber.locator('.ticks'));
    await this.drag({ x: x + from * width, y: y + height / 2 }, { x: x + to * width, y: y + height / 2 });
  }

  async ask(question: string): Promise<void> {
    await this.page.getByRole('region', { name: 'Ask' }).getByRole('button', { name: question }).click();
    await expect(this.layer(question)).toHaveAttribute('aria-busy', 'false');
  }

  async time(): Promise<number> {
    return Date.parse(`${(await this.clock.inputValue()).replace(' ', 'T')}Z`);
  }

  /** Types the time into the clock, which also pauses. */
  async goTo(t: number): Promise<void> {
    await typeOver(this.clock, new Date(t).toISOString());
    await this.page.keyboard.press('Enter');
    await expect(this.clock).toHaveValue(clockText(t));
  }

  async clockAdvances(): Promise<void> {
    const before = await this.time();
    await expect.poll(() => this.time(), 'the clock advances').toBeGreaterThan(before);
  }

  /** Where a place is in the window, by the camera in the address. */
  async pointAt(place: Place): Promise<Pixel> {
    const box = await boxOf(this.basemap);
    const { x, y } = project(place, cameraIn(this.page.url()), box);
    return { x: box.x + x, y: box.y + y };
  }

  /** Clicks a vessel, once it is drawn there. */
  async pick(place: Place): Promise<void> {
    await this.shows({ vessels: [place] });
    const { x, y } = await this.pointAt(place);
    await this.page.mouse.click(x, y);
  }

  async screenshot(): Promise<Buffer> {
    return this.page.screenshot({ clip: await boxOf(this.basemap) });
  }

  async picture(): Promise<Picture> {
    return new Picture(await this.screenshot(), cameraIn(this.page.url()));
  }

  /** Waits for one screenshot that shows all of this, and gives it. */
  async shows(drawing: Drawing): Promise<Picture> {
    let picture!: Picture;
    await expect(async () => {
      picture = await this.picture();
      picture.check(drawing);
    }).toPass(UNTIL_DRAWN);
    return picture;
  }
}
