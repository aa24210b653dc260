import { readFile } from 'node:fs/promises';
import { packageFile } from './paths';

const FAMILIES = [
  { family: 'Inter Variable', id: 'inter', weights: '100 900' },
  { family: 'JetBrains Mono Variable', id: 'jetbrains-mono', weights: '100 800' },
];

const SUBSETS = ['cyrillic', 'greek', 'latin-ext', 'latin'] as const;

/** CSS for the bundled fonts. The packages' own style sheets would bring in every subset. */
export async function fontFaces(): Promise<string> {
  const rules: string[] = [];
  for (const { family, id, weights } of FAMILIES) {
    const name = `@fontsource-variable/${id}`;
    const rangesJson = await readFile(packageFile(`${name}/unicode.json`), 'utf8');
    const ranges = JSON.parse(rangesJson) as Record<(typeof SUBSETS)[number], string>;
    for (const subset of SUBSETS) {
      rules.push(`@font-face {
        font-family: '${family}';
        font-weight: ${weights};
        font-display: swap;
        src: url('${name}/files/${id}-${subset}-wght-normal.woff2') format('woff2');
        unicode-range: ${ranges[subset]};
      }`);
    }
  }
  return rules.join('\n');
}
