// A page that Playwright does not attach to. While it watches one, the page's process keeps up to 200 MB of its responses.

import type { Browser } from '@playwright/test';

/** Runs a function in the page. It can use nothing from outside itself but its argument. */
export type Evaluate = <Result>(work: (argument: number) => Result | Promise<Result>, argument?: number) => Promise<Result>;

interface Answer {
  result?: { result: { value: unknown }; exceptionDetails?: unknown };
}

export async function openUnwatched(browser: Browser, url: string, size: { width: number; height: number }): Promise<Evaluate> {
  const session = await browser.newBrowserCDPSession();
  const { browserContextId } = await session.send('Target.createBrowserContext');
  const { targetId } = await session.send('Target.createTarget', { url: 'about:blank', browserContextId });
  const { sessionId } = await session.send('Target.attachToTarget', { targetId, flatten: false });
  const call = async (method: string, params: object) => {
    const answer = new Promise<{ message: string }>((resolve) => session.once('Target.receivedMessageFromTarget', resolve));
    await session.send('Target.sendMessageToTarget', { sessionId, message: JSON.stringify({ id: 1, method, params }) });
    const { message } = await answer;
    const { result } = JSON.parse(message) as Answer;
    if (!result || result.exceptionDetails) throw new Error(`${method} failed: ${message}`);
    return result;
  };
  await call('Emulation.setDeviceMetricsOverride', { ...size, deviceScaleFactor: 1, mobile: false });
  await call('Page.navigate', { url });
  return async (work, argument) => {
    const expression = `(${work.toString()})(${argument ?? ''})`;
    return (await call('Runtime.evaluate', { expression, awaitPromise: true, returnByValue: true })).result.value as never;
  };
}
