import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expectAccessible } from '../support/axe';
import { Child } from '../support/child';
import { cells, choose, typeOver } from '../support/controls';
import { built } from '../support/programs';
import { expect, test } from '../support/test';

test.describe('a program with extensions', () => {
  test.use({ program: 'harbour' });

  test('has their tools, forms, connection test and catalog pages', async ({ page, lake, flow }) => {
    await lake.write('books/pass', 'ahoy');
    await lake.write('books/log.txt', 'cast off\nanchored\n');
    await lake.write('config/books.conf', 'connections.archive { type = ArchiveConnection, folder = books, pass = ahoy }');
    await flow.open();
    await flow.tool('Logbook').scrollIntoViewIfNeeded();
    await flow.drag(flow.tool('Logbook'), await flow.inLane('landing', 0.5));
    await expect(flow.inspector).toContainText('It needs the setting connectionId.');
    await choose(flow.inspector.getByRole('combobox', { name: 'Connection' }), 'archive');
    await expect(cells(flow.preview, 2)).toHaveText(['2', 'anchored']);
    await page.getByRole('button', { name: 'Test connection' }).click();
    await expect(flow.inspector).toContainText('It answers, and has 2 columns.');

    await flow.tool('Sample').click();
    await expect(flow.action('sample-logbook')).toBeVisible();
    await flow.inspector.getByRole('button', { name: /more settings/ }).last().click();
    await typeOver(flow.field('Every'), 'often');
    await page.keyboard.press('Enter');
    await expect(flow.inspector).toContainText('It must be a whole number');
    await typeOver(flow.field('Every'), '2');
    await page.keyboard.press('Enter');
    await flow.save();
    expect(await lake.read('config/pipelines.conf')).toMatch(/type = SampleAction[^]*inputIds = \[logbook\][^]*every = 2/);

    await page.goto('/#/docs/dataObjects/logbook');
    await expect(page.getByRole('main')).toContainText('LogbookDataObject');
    await expect(page.getByRole('main').getByText('entry', { exact: true })).toBeVisible();
  });
});

test('an agent shows its state, and a run says that it ran there', async ({ page, lake, server }) => {
  await lake.write(
    'config/quay.conf',
    `dataObjects { calls { type = CsvFileDataObject, path = out }, near.type = DeltaLakeTableDataObject }
     actions.fetch { type = CopyAction, inputId = calls, outputId = near, agentId = quay }`,
  );
  await page.goto('/#/lake');
  const row = page.getByRole('table', { name: 'Agents' }).getByRole('row', { name: /quay/ });
  await expect(row).toContainText('No call since the server started');

  const folder = join(lake.scratch, 'quay');
  await mkdir(join(folder, 'out'), { recursive: true });
  await writeFile(join(folder, 'agent.conf'), 'allow.folders = [out]');
  await writeFile(join(folder, 'out/a.csv'), 'ship\nAuk\n');
  const { token } = JSON.parse(await lake.read('data/server.json')) as { token: string };
  const agent = new Child(built('limna'), ['agent', '--server', server.url, '--name', 'quay', '--lake', folder], { LIMNA_TOKEN: token });
  try {
    await expect(row).toContainText('Connected');
    await expectAccessible(page, 'the lake with an agent');
    await lake.command('run');
    await page.goto('/#/runs/1');
    await expect(page.getByRole('main')).toContainText(/Ran on\s*the agent quay, which sent/);
    await page.goto('/#/flow/actions.fetch');
    await expect(page.locator('datalist option[value=quay]')).toHaveCount(1);
  } finally {
    await agent.stop('SIGKILL');
  }
});

test('an answer about a graph is drawn as a network, and as flows on the map', async ({ page, lake, sql, map }) => {
  await lake.import('legs.csv', 'origin,destination,hours\nOslo,Moss,2\nMoss,Larvik,3\nOslo,Larvik,9\n<b>Ås,Moss,1\n');
  await lake.import('ports.csv', 'name,lon,lat\nOslo,10.7,59.9\nMoss,10.6,59.4\nLarvik,10.0,59.0\n<b>Ås,10.8,59.6\n');
  await sql.open();
  await sql.run(
    'SELECT source, target, a.lon from_lon, a.lat from_lat, b.lon to_lon, b.lat to_lat ' +
      "FROM shortest_paths('legs', 'Oslo', weight => 'hours') JOIN ports a ON a.name = source JOIN ports b ON b.name = target",
  );
  await page.getByRole('button', { name: 'Network' }).click();
  const network = page.getByRole('img', { name: 'A network of 4 nodes and 3 edges' });
  await expect(network.locator('text').filter({ hasText: '<b>Ås' })).toBeVisible();
  await network.locator('circle', { hasText: 'Moss' }).hover();
  await expect(network.locator('line.near')).toHaveCount(3);
  await expectAccessible(page, 'a network');
  const width = async () => (await network.boundingBox())?.width ?? 0;
  const fitted = await width();
  await page.getByRole('button', { name: 'Zoom in' }).click();
  await expect.poll(width).toBeGreaterThan(fitted * 1.9);

  await page.getByRole('link', { name: 'Show on the map' }).click();
  await map.shows({ lines: [{ lon: 10.6, lat: 59.4 }, { lon: 10.0, lat: 59.0 }] });
});
