import type { Page } from '@playwright/test';

export function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? NaN;
}

/** Milliseconds from the event until a frame has been drawn with the element in it. */
function timeUntil(page: Page, event: string, selector: string): Promise<number> {
  return page.evaluate(
    async ([event, selector]) => {
      await new Promise((resolve) => { addEventListener(event, resolve, { once: true, capture: true }); });
      const start = performance.now();
      while (!document.querySelector(selector)) await new Promise((resolve) => setTimeout(resolve, 2));
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      return performance.now() - start;
    },
    [event, selector] as const,
  );
}

export async function timed(page: Page, event: string, selector: string, act: () => Promise<void>): Promise<number> {
  const timing = timeUntil(page, event, selector);
  await page.evaluate(() => 0);
  await act();
  return timing;
}
