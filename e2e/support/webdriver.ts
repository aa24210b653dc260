// As much of a WebDriver client as it takes to look into the desktop window.

import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { expect } from '@playwright/test';
import { Child } from './child';

const ELEMENT = 'element-6066-11e4-a52e-4f735466cecf';
const FIND_MS = 60_000;

export class WebKitDriver {
  private window = '';

  private constructor(
    private readonly child: Child,
    private readonly url: string,
  ) {}

  /** `env` is passed on to the program that is opened. */
  static async start(env: NodeJS.ProcessEnv): Promise<WebKitDriver> {
    const port = await freePort();
    const child = new Child('WebKitWebDriver', ['--host=127.0.0.1', `--port=${port}`], { ...env, TAURI_WEBVIEW_AUTOMATION: 'true' });
    return new WebKitDriver(child, `http://127.0.0.1:${port}`);
  }

  async open(binary: string, args: string[]): Promise<void> {
    await expect(() => this.call('GET', '/status')).toPass({ timeout: FIND_MS, intervals: [50] });
    const alwaysMatch = { 'webkitgtk:browserOptions': { binary, args } };
    const { sessionId } = await this.call<{ sessionId: string }>('POST', '/session', { capabilities: { alwaysMatch } });
    this.window = `/session/${sessionId}`;
  }

  async stop(): Promise<void> {
    try {
      if (this.window) await this.call('DELETE', this.window);
    } finally {
      await this.child.stop('SIGTERM');
    }
  }

  address(): Promise<string> {
    return this.call('GET', `${this.window}/url`);
  }

  async click(selector: string): Promise<void> {
    await this.call('POST', `${await this.find(selector)}/click`, {});
  }

  async type(selector: string, text: string): Promise<void> {
    await this.call('POST', `${await this.find(selector)}/value`, { text });
  }

  async text(selector: string): Promise<string> {
    return this.call('GET', `${await this.find(selector)}/property/textContent`);
  }

  async box(selector: string): Promise<{ x: number; y: number; width: number; height: number }> {
    return this.call('GET', `${await this.find(selector)}/rect`);
  }

  /** From the element's middle. */
  async drag(selector: string, by: { x: number; y: number }): Promise<void> {
    const box = await this.box(selector);
    const moveTo = (share: number) => {
      const [x, y] = [box.x + box.width / 2 + share * by.x, box.y + box.height / 2 + share * by.y].map(Math.round);
      return { type: 'pointerMove', x, y, duration: 50 };
    };
    const steps = [moveTo(0), { type: 'pointerDown', button: 0 }, moveTo(0.5), moveTo(1), { type: 'pointerUp', button: 0 }];
    await this.call('POST', `${this.window}/actions`, { actions: [{ type: 'pointer', id: 'mouse', actions: steps }] });
  }

  /** Gives what the expression's promise comes to, or else its failure as text. */
  evaluate(expression: string): Promise<unknown> {
    const script = `const [done] = arguments; Promise.resolve().then(() => ${expression}).then(done, (error) => done(String(error)));`;
    return this.call('POST', `${this.window}/execute/async`, { script, args: [] });
  }

  /** For a program that has ended by itself. */
  async forget(): Promise<void> {
    await this.call('DELETE', this.window).catch(() => undefined);
    this.window = '';
  }

  async goTo(url: string): Promise<void> {
    await this.call('POST', `${this.window}/url`, { url });
  }

  async screenshot(selector: string): Promise<Buffer> {
    return Buffer.from(await this.call<string>('GET', `${await this.find(selector)}/screenshot`), 'base64');
  }

  /** Waits for the element, by CSS or by XPath, and gives its path. */
  async find(selector: string): Promise<string> {
    const query = { using: selector.startsWith('//') ? 'xpath' : 'css selector', value: selector };
    let path = '';
    // The driver's own wait fails when the page is replaced meanwhile.
    await expect(async () => {
      const found = await this.call<Record<typeof ELEMENT, string>>('POST', `${this.window}/element`, query);
      path = `${this.window}/element/${found[ELEMENT]}`;
    }, selector).toPass({ timeout: FIND_MS, intervals: [50] });
    return path;
  }

  private async call<Value>(method: string, path: string, body?: object): Promise<Value> {
    const response = await fetch(this.url + path, { method, body: body && JSON.stringify(body) });
    const { value } = (await response.json()) as { value: Value };
    if (!response.ok) throw new Error(`${method} ${path}: ${JSON.stringify(value)}\n${this.child.output}`);
    return value;
  }
}

/** WebKitWebDriver cannot pick a port itself. */
async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
