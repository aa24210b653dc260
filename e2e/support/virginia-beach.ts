// Three days of real AIS, read in place.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from '@playwright/test';
import type { Fix } from './fixes';
import { CHECKOUT } from './programs';

export const VIRGINIA_BEACH = join(CHECKOUT, '../shared/data/csv/ais_virginia_beach_2020-06-04_to_06.csv');

export function needVirginiaBeach(): void {
  test.skip(!existsSync(VIRGINIA_BEACH), 'needs the real files in ../shared/data, beside the checkout');
}

/** In time order. */
export function readVirginiaBeach(): Fix[] {
  const [, ...lines] = readFileSync(VIRGINIA_BEACH, 'utf8').trimEnd().split('\n');
  return lines
    .map((line) => line.split(','))
    .map(([id = '', time = '', lon, lat]) => ({ id, t: Date.parse(`${time}Z`), lon: Number(lon), lat: Number(lat) }))
    .sort((a, b) => a.t - b.t);
}
