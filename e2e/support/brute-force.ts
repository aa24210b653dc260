// Who was in a polygon, by looking at every object in every second.

import { type Fix, type Place, placeAt, SECOND } from './fixes';

function isInside({ lon, lat }: Place, corners: Place[]): boolean {
  const crossed = corners.filter((a, at) => {
    const b = corners.at(at - 1) ?? a;
    return a.lat > lat !== b.lat > lat && lon < a.lon + ((lat - a.lat) / (b.lat - a.lat)) * (b.lon - a.lon);
  });
  return crossed.length % 2 === 1;
}

/** The fixes are in time order. An object is nowhere during a silence longer than `maxGap`. */
export function whoWasIn(fixes: Fix[], corners: Place[], [from, to]: [number, number], maxGap: number): string[] {
  const [latest, found] = [new Map<string, Fix>(), new Set<string>()];
  for (const fix of fixes) {
    const before = latest.get(fix.id);
    latest.set(fix.id, fix);
    if (from <= fix.t && fix.t <= to && isInside(fix, corners)) found.add(fix.id);
    if (!before || fix.t - before.t > maxGap) continue;
    for (let t = Math.max(from, before.t); t < fix.t && t <= to; t += SECOND) {
      if (isInside(placeAt([before, fix], t), corners)) found.add(fix.id);
    }
  }
  return [...found].sort();
}
