import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ICON_NAMES } from './icon-names';
import { packageFile } from './paths';

export async function writeIconSprite(outDir: string): Promise<void> {
  const lines = [
    '<svg xmlns="http://www.w3.org/2000/svg">',
    '<!-- Icons from Lucide, under the ISC licence -->',
    ...(await Promise.all(ICON_NAMES.map(symbol))),
    '</svg>\n',
  ];
  await writeFile(join(outDir, 'icons.svg'), lines.join('\n'));
}

/** Keeps only the shapes, so that stroke and fill are inherited from where the icon is used. */
async function symbol(name: string): Promise<string> {
  const svg = await readFile(packageFile(`lucide-static/icons/${name}.svg`), 'utf8');
  const shapes = /<svg[^>]*>(.*)<\/svg>/s.exec(svg)?.[1];
  if (!shapes) throw new Error(`The icon ${name} has no shapes.`);
  return `<symbol id="${name}" viewBox="0 0 24 24">${shapes.replace(/>\s+</g, '><').trim()}</symbol>`;
}
