// Each desktop test gets a screen, a message bus and a home folder of its own.

import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Child } from './child';
import { testWithLake } from './test';
import { WebKitDriver } from './webdriver';

interface Fixtures {
  /** The folder that the window saves downloads in. */
  downloads: string;
  /** What a program needs to open its window on the test's screen. */
  screenEnv: NodeJS.ProcessEnv;
  /** The address of a message bus of the test's own. */
  bus: string;
  driver: WebKitDriver;
  /** Runs xdotool on the test's screen, for the keys and windows that are not the page's. */
  xdotool: (...args: string[]) => Promise<string>;
}

export const test = testWithLake.extend<Fixtures>({
  downloads: async ({ lake }, use) => {
    const folder = join(lake.scratch, 'downloads');
    await mkdir(folder);
    await use(folder);
  },

  bus: async ({ lake }, use) => {
    const rules = '<policy context="default"><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/></policy>';
    const settings = await lake.file('bus.xml', `<busconfig><listen>unix:dir=${lake.scratch}</listen>${rules}</busconfig>`);
    const daemon = new Child('dbus-daemon', ['--nofork', '--print-address', `--config-file=${settings}`]);
    try {
      await use(await daemon.prints(/^(unix:.*)\n/m));
    } finally {
      await daemon.stop('SIGTERM');
    }
  },

  xdotool: async ({ screenEnv }, use) => {
    await use(async (...args) => (await promisify(execFile)('xdotool', args, { env: { ...process.env, ...screenEnv }, timeout: 60_000 })).stdout);
  },

  screenEnv: async ({ lake, downloads, bus }, use) => {
    const home = lake.scratch;
    await writeFile(join(home, 'user-dirs.dirs'), `XDG_DOWNLOAD_DIR="${downloads}"\n`);
    const xvfb = new Child('Xvfb', ['-displayfd', '1', '-screen', '0', '1440x900x24', '-nolisten', 'tcp']);
    try {
      await use({
        DBUS_SESSION_BUS_ADDRESS: bus,
        DISPLAY: `:${await xvfb.prints(/^(\d+)\n/m)}`,
        GDK_BACKEND: 'x11',
        GDK_SCALE: '1',
        GSETTINGS_BACKEND: 'memory',
        HOME: home,
        NO_AT_BRIDGE: '1',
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
