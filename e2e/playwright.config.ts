import { defineConfig } from '@playwright/test';
import { chromium, CHROMIUM_OPTIONS } from './support/programs';

export default defineConfig({
  testDir: 'tests',
  outputDir: '../test-results',
  reporter: 'list',
  forbidOnly: true,
  retries: 0,
  // The map is drawn in software, so that results do not depend on a GPU. That takes time, and every core.
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: {
    actionTimeout: 20_000,
    viewport: { width: 1280, height: 800 },
    colorScheme: 'light',
    // Far from UTC, so that a time shown in the browser's zone would be noticed.
    timezoneId: 'Pacific/Auckland',
    screenshot: 'only-on-failure',
    launchOptions: {
      executablePath: chromium(),
      args: [
        '--use-angle=swiftshader',
        '--enable-unsafe-swiftshader',
        ...CHROMIUM_OPTIONS,
        // Coloured fringes on text would pass for something drawn on the map.
        '--disable-lcd-text',
      ],
    },
  },
});
