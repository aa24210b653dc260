// Time zones, from the browser's own database.

const formats = new Map<string, Intl.DateTimeFormat>();

export function zoneNames(): string[] {
  return Intl.supportedValuesOf('timeZone');
}

/** How far the zone's clocks are ahead of UTC at a time. NaN for a name that is no zone. */
export function zoneOffsetSeconds(timeZone: string, millis: number): number {
  try {
    const format = formats.get(timeZone) ?? new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
    formats.set(timeZone, format);
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT(?:(.)(\d+):(\d+)(?::(\d+))?)?/.exec(format.format(millis)) ?? [];
    return (sign === '+' ? 1 : -1) * (Number(hours) * 3_600 + Number(minutes) * 60 + Number(seconds));
  } catch {
    return NaN;
  }
}
