// Two ships in the North Sea that report every ten minutes. They zigzag, so every fix matters to where they are.

import { type Fix, minute, range } from './fixes';
import type { Camera } from './mercator';

export const FERRY_ID = '257000001';
export const TANKER_ID = '257000002';

/** Shows both ships from their fix 0 to their fix 15. */
export const NORTH_SEA: Camera = { lon: 3.37, lat: 56.05, zoom: 9 };

/** Eastbound. Fix `n` is at minute `10 n`. */
export function ferry(n: number): Fix {
  const [lon, lat] = [(300 + 5 * n) / 100, (5_610 + 2 * (n % 2)) / 100];
  return { id: FERRY_ID, t: minute(10 * n), lon, lat, others: { ship_type: 'ferry', draught: 4.5 } };
}

/** Westbound, south of the ferry. */
export function tanker(n: number): Fix {
  const [lon, lat] = [(360 - 4 * n) / 100, (5_600 - 2 * (n % 2)) / 100];
  return { id: TANKER_ID, t: minute(10 * n), lon, lat, others: { ship_type: 'tanker', draught: 12.5 } };
}

export function bothShips(from: number, to: number): Fix[] {
  return range(from, to).flatMap((n) => [ferry(n), tanker(n)]);
}

/** Two hours: 26 fixes. */
export const SHIPS = bothShips(0, 12);
export const FERRY = range(0, 12).map(ferry);
export const TANKER = range(0, 12).map(tanker);
