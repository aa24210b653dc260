import type { Page } from '@playwright/test';

/** What Chromium logs for a response of this status. */
export function httpError(status: number): RegExp {
  return new RegExp(`^Failed to load resource: the server responded with a status of ${status} `);
}

/** What Chromium logs while nothing answers. */
export const LOST_CONNECTION =
  /^(Failed to load resource|WebSocket connection to '\S+' failed): .*net::ERR_(CONNECTION_(REFUSED|RESET)|EMPTY_RESPONSE)$/;

/** Notes all that a page must never do: log an error, throw, open a native dialog, or call another host. */
export class Watchdog {
  readonly complaints: string[] = [];
  /** Those of the servers that a test has started itself, beside Limna. */
  readonly otherHosts: string[] = [];
  private readonly allowed: RegExp[] = [];

  /** From now on, for a test that provokes this console message. */
  allow(message: RegExp): void {
    this.allowed.push(message);
  }

  watch(page: Page, ownHost: string): void {
    const checkHost = (address: string) => {
      const { protocol, host } = new URL(address);
      if (!['data:', 'blob:'].includes(protocol) && ![ownHost, ...this.otherHosts].includes(host)) this.complaints.push(`Request to ${address}`);
    };
    page.context().on('request', (request) => { checkHost(request.url()); });
    page.on('websocket', (socket) => { checkHost(socket.url()); });
    page.on('pageerror', (error) => this.complaints.push(`Page error: ${error.stack ?? error.message}`));
    page.on('console', (message) => {
      if (message.type() !== 'error' || this.allowed.some((pattern) => pattern.test(message.text()))) return;
      this.complaints.push(`Console error: ${message.text()} (${message.location().url})`);
    });
    page.on('dialog', (dialog) => {
      this.complaints.push(`Native dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
  }
}
