// Each test gets a lake and a server of its own, and a page that is watched for errors.

import { test as base, expect } from '@playwright/test';
import { FlowView } from './flow-view';
import { ImportView } from './import-view';
import { Lake } from './lake';
import { MapView } from './map-view';
import type { Program } from './programs';
import { Server } from './server';
import { SqlView } from './sql-view';
import { Watchdog } from './watchdog';

export { expect };

/** Without a server or a browser. */
export const testWithLake = base.extend<{ lake: Lake }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  lake: async ({}, use) => {
    const lake = await Lake.create();
    await use(lake);
    await lake.remove();
  },
});

interface Fixtures {
  isDemo: boolean;
  program: Program;
  server: Server;
  watchdog: Watchdog;
  flow: FlowView;
  importer: ImportView;
  map: MapView;
  sql: SqlView;
}

export const test = testWithLake.extend<Fixtures>({
  isDemo: [false, { option: true }],
  program: ['limna', { option: true }],

  server: async ({ lake, isDemo, program }, use, info) => {
    const server = new Server(['--lake', lake.folder, ...(isDemo ? ['--demo'] : [])], program);
    try {
      await server.start();
      await use(server);
    } finally {
      await server.kill();
    }
    if (info.status !== info.expectedStatus) await info.attach('server log', { body: server.log });
  },

  baseURL: ({ server }, use) => use(server.url),

  watchdog: [
    async ({ page, server }, use) => {
      const watchdog = new Watchdog();
      watchdog.watch(page, new URL(server.url).host);
      await use(watchdog);
      expect(watchdog.complaints, 'errors in the page').toEqual([]);
    },
    { auto: true },
  ],

  flow: ({ page }, use) => use(new FlowView(page)),
  importer: ({ page }, use) => use(new ImportView(page)),
  map: ({ page }, use) => use(new MapView(page)),
  sql: ({ page }, use) => use(new SqlView(page)),
});
