// Test data, and where it puts a vessel.

export interface Place {
  lon: number;
  lat: number;
}

export interface Fix extends Place {
  id: string;
  /** Milliseconds since 1970. */
  t: number;
  others?: Record<string, string | number>;
}

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
const START = Date.parse('2024-05-17T08:00:00Z');

/** The time so long after the start of all generated data. */
export function minute(minutes: number): number {
  return START + Math.round(minutes * MINUTE);
}

export function record({ id, t, lon, lat, others }: Fix): Record<string, string | number> {
  return { mmsi: id, timestamp: t / SECOND, lon, lat, ...others };
}

/** With times as seconds since 1970, which a 32-bit float holds only to about two minutes. */
export function csv(fixes: Fix[]): string {
  const records = fixes.map(record);
  const lines = [Object.keys(records[0] ?? {}), ...records.map((fields) => Object.values(fields))];
  return lines.map((fields) => `${fields.join(',')}\n`).join('');
}

export function range(from: number, to: number): number[] {
  return Array.from({ length: to - from + 1 }, (_, index) => from + index);
}

/** The fixes on either side of a time, in a track that is in time order. */
export function around(track: Fix[], t: number): [Fix, Fix] {
  const next = track.findIndex((fix) => fix.t > t);
  const [before, after] = [track[next - 1], track[next]];
  if (!before || !after) throw new Error(`${new Date(t).toISOString()} is not within the track`);
  return [before, after];
}

/** Linear in degrees, which for short steps is far within a pixel of any other way. */
export function placeAt(track: Fix[], t: number): Place {
  const [before, after] = around(track, t);
  const done = (t - before.t) / (after.t - before.t);
  return { lon: before.lon + done * (after.lon - before.lon), lat: before.lat + done * (after.lat - before.lat) };
}
