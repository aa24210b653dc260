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
    const alwaysMatch = { 'webkitgtk:browserOptions': { binary, args }, timeouts: { implicit: FIND_MS } };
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

  async goTo(url: string): Promise<void> {
    await this.call('POST', `${this.window}/url`, { url });
  }

  async screenshot(selector: string): Promise<Buffer> {
    return Buffer.from(await this.call<string>('GET', `${await this.find(selector)}/screenshot`), 'base64');
  }

  /** Waits for the element, and gives its path. */
  async find(selector: string): Promise<string> {
    const query = { using: 'css selector', value: selector };
    const found = await this.call<Record<typeof ELEMENT, string>>('POST', `${this.window}/element`, query);
    return `${this.window}/element/${found[ELEMENT]}`;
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
