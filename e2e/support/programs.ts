// Where the programs under test, and the browser, are.

import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

/** They keep the browser from calling any other host. */
export const CHROMIUM_OPTIONS = ['--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];

/** `harbour` is the example with extensions. */
export type Program = 'limna' | 'limna-desktop' | 'harbour';

export function built(name: Program): string {
  return resolve(process.env.LIMNA_BIN_DIR ?? join(CHECKOUT, 'target', 'debug'), name);
}

export function chromium(): string {
  const named = process.env.LIMNA_CHROMIUM;
  if (named) return named;
  const folders = (process.env.PATH ?? '').split(delimiter);
  const found = ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!found) throw new Error('The browser tests need Chromium. Install it, or set LIMNA_CHROMIUM to its path.');
  return found;
}
