import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

export const SOURCE_DIR = fileURLToPath(new URL('..', import.meta.url));

/** Where a file of an installed package is, given as `package/path`. */
export function packageFile(specifier: string): string {
  return createRequire(import.meta.url).resolve(specifier);
}
