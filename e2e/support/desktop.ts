// Each desktop test gets a screen and a home folder of its own.

import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Child } from './child';
import { testWithLake } from './test';
import { WebKitDriver } from './webdriver';

interface Fixtures {
  /** The folder that the window saves downloads in. */
  downloads: string;
  /** What a program needs to open its window on the test's screen. */
  screenEnv: NodeJS.ProcessEnv;
  driver: WebKitDriver;
}

export const test = testWithLake.extend<Fixtures>({
  downloads: async ({ lake }, use) => {
    const folder = join(lake.scratch, 'downloads');
    await mkdir(folder);
    await use(folder);
  },

  screenEnv: async ({ lake, downloads }, use) => {
    const home = lake.scratch;
    await writeFile(join(home, 'user-dirs.dirs'), `XDG_DOWNLOAD_DIR="${downloads}"\n`);
    const xvfb = new Child('Xvfb', ['-displayfd', '1', '-screen', '0', '1440x900x24', '-nolisten', 'tcp']);
    try {
      await use({
        DISPLAY: `:${await xvfb.prints(/^(\d+)\n/m)}`,
        GDK_BACKEND: 'x11',
        GDK_SCALE: '1',
        HOME: home,
        XDG_CACHE_HOME: home,
        XDG_CONFIG_HOME: home,
        XDG_DATA_HOME: home,
      });
    } finally {
      await xvfb.stop('SIGTERM');
    }
  },

  driver: async ({ screenEnv }, use) => {
    const driver = await WebKitDriver.start(screenEnv);
    await use(driver);
    await driver.stop();
  },
});
