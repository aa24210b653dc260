import { command, downloaded } from '../support/controls';
import { csv, minute, placeAt } from '../support/fixes';
import { Picture } from '../support/picture';
import { FERRY, FERRY_ID, NORTH_SEA, SHIPS, TANKER } from '../support/ships';
import { expect, test } from '../support/test';

const NOW = minute(104);

test.beforeEach(async ({ lake, map }) => {
  await lake.import('ships.csv', csv(SHIPS));
  await map.open('ships', { t: NOW, camera: NORTH_SEA }, '&speed=600');
  await map.shows({ vessels: [placeAt(FERRY, NOW)] });
});

test('the selection leaves as CSV, GeoJSON, GeoParquet and Moving Features JSON', async ({ page, lake, server, map }) => {
  const exported = async (format: string) => (await downloaded(page, () => command(map.button('Export the selection…'), format))).bytes;
  const inside = FERRY.slice(7, 10);
  const places = inside.map(({ lon, lat }) => [lon, lat]);
  await map.drawByDrag('box', { lon: 3.325, lat: 56.15 }, { lon: 3.475, lat: 56.07 });

  const lines = inside.map(({ t, lon, lat }) => `${FERRY_ID},${new Date(t).toISOString().replace('.000', '')},${lon},${lat},ferry,4.5`);
  expect((await exported('CSV, values unchanged')).toString().trimEnd().split(/\r?\n/)).toEqual(['id,t,lon,lat,ship_type,draught', ...lines]);
  expect(JSON.parse((await exported('GeoJSON')).toString())).toMatchObject({ features: places.map((coordinates) => ({ geometry: { coordinates } })) });

  await lake.command('import', await lake.file('back.parquet', await exported('GeoParquet')));
  expect(await server.sql('SELECT [ST_X(geometry), ST_Y(geometry)] AS place FROM back ORDER BY t')).toEqual(places.map((place) => ({ place })));

  // The track is cut where it enters and leaves the box.
  const coordinates = [expect.anything(), ...places, expect.anything()];
  const feature = { temporalGeometry: { type: 'MovingPoint', coordinates }, properties: { id: FERRY_ID } };
  expect(JSON.parse((await exported('Moving Features JSON')).toString())).toMatchObject({ features: [feature] });
});

test('the view leaves as a picture, with its basemap', async ({ page, map }) => {
  const { name, bytes } = await downloaded(page, () => command(map.button('Picture or video…'), 'The view as PNG'));
  const [picture, sea] = [new Picture(bytes, NORTH_SEA), { lon: 3.7, lat: 56.05 }];
  expect(name).toBe('ships.png');
  picture.check({ vessels: [placeAt(FERRY, NOW), placeAt(TANKER, NOW)], nothing: [sea] });
  expect(picture.colorAt(sea)).toEqual((await map.picture()).colorAt(sea));
});

test('a period leaves as a video, which ends with the ships where the period ends', async ({ page, context, map }) => {
  await map.brush(0.25, 0.75);
  const { name, bytes } = await downloaded(page, () => command(map.button('Picture or video…'), 'The period as a video'));
  expect(name).toBe('ships.webm');

  const ends = await (await context.newPage()).evaluate(async (data) => {
    const video = Object.assign(document.createElement('video'), { src: `data:video/webm;base64,${data}`, muted: true });
    const frameAt = async (event: string) => {
      await new Promise((resolve, reject) => { Object.assign(video, { [`on${event}`]: resolve, onerror: reject }); });
      const canvas = Object.assign(document.createElement('canvas'), { width: video.videoWidth, height: video.videoHeight });
      canvas.getContext('2d')?.drawImage(video, 0, 0);
      return canvas.toDataURL().split(',')[1] ?? '';
    };
    const first = await frameAt('loadeddata');
    await video.play();
    await frameAt('ended');
    // A busy player skips frames, the last ones too. Seeking does not.
    video.currentTime = video.duration - 0.001;
    return [first, await frameAt('seeked')];
  }, bytes.toString('base64'));
  const [first, last] = ends.map((png) => new Picture(Buffer.from(png, 'base64'), NORTH_SEA));
  first?.check({ nothing: [placeAt(FERRY, minute(90))] });
  last?.check({ vessels: [placeAt(FERRY, minute(90))], nothing: [placeAt(FERRY, minute(30))] });
});
