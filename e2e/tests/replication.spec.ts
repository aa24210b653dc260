import { expectAccessible } from '../support/axe';
import { command, fact } from '../support/controls';
import { expect, test } from '../support/test';

const MIRROR = `
dataObjects {
  changes { type = StreamDataObject, format = debezium }
  port { type = TableSetDataObject }
}
actions.mirror { type = ReplicateAction, inputId = changes, outputId = port, primaryKey = [id] }
`;

function change(table: string, op: string, after: object) {
  return { op, after, source: { db: 'port', table, ts_ms: Date.now() - 50 } };
}

test('the dashboard shows each table with its counts, and pauses and resumes one', async ({ page, lake, server }) => {
  await lake.write('config/mirror.conf', MIRROR);
  await server.pushRecords('changes', [change('ships', 'c', { id: 1 }), change('ships', 'u', { id: 1 }), change('<b>tugs', 'c', { name: 'no id' })]);
  await page.goto('/');
  await page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name: 'Replicas' }).click();
  const section = page.getByRole('region', { name: 'mirror' });
  const rows = section.getByRole('table', { name: 'Replicated tables' }).getByRole('row');
  const ships = rows.filter({ hasText: 'port_ships' });
  await expect(rows.nth(1)).toContainText(/port\.<b>tugs.*Its key names the column id.*Failed/);
  await expect(ships.getByRole('cell')).toContainText(['Streaming', '1', '0', '1', '1', '0']);
  await expect(fact(section, 'Tables')).toHaveText('1 streaming · 1 failed');
  await expect(section.getByRole('img', { name: /^Lines over time/ })).toHaveCount(2);
  await expectAccessible(page, 'replication');

  const commands = ships.getByRole('button', { name: 'Commands for port_ships' });
  await command(commands, 'Pause');
  await expect(ships).toContainText('Paused');
  await server.pushRecords('changes', [change('ships', 'c', { id: 2 })]);
  expect(await lake.command('sql', 'SELECT count(*) AS n FROM port_ships', '--format', 'csv')).toBe('n\n1\n');
  await command(commands, 'Resume');
  await expect(ships.getByRole('cell')).toContainText(['Streaming', '2', '0', '2', '1', '0']);

  await section.getByLabel('Find a table').fill('SHIP');
  await expect(rows).toHaveCount(2);

  const recorded = change('ships', 'c', { id: 3 });
  recorded.source.ts_ms -= 10 * 86_400_000;
  await server.pushRecords('changes', [recorded]);
  await expect(section.getByText('mean delay, days', { exact: true })).toBeVisible();
});

test('many tables are one node of the graph, until it is expanded', async ({ page, lake, server, flow }) => {
  await lake.write('config/mirror.conf', MIRROR);
  await server.pushRecords('changes', Array.from({ length: 12 }, (_, n) => change(`t${String(n)}`, 'c', { id: 1 })));
  await flow.open();
  await expect(flow.graph.getByRole('option')).toHaveCount(3);
  await expect(flow.object('port')).toContainText('12 tables');

  await flow.object('port').dblclick();
  await expect(flow.edge('port', 'port_t5')).toBeAttached();
  await expect(page.getByRole('cell', { name: 'port.t1', exact: true })).toBeVisible();
  await flow.object('port').click({ button: 'right' });
  await flow.command('Hide its tables');
  await expect(flow.graph.getByRole('option')).toHaveCount(3);
});

test('the map follows a replicated table as its rows come and go', async ({ lake, server, map }) => {
  await lake.write('config/mirror.conf', `
    dataObjects.changes { type = StreamDataObject, format = debezium }
    dataObjects.ships { type = DeltaLakeTableDataObject, movingPoint { id = id, time = t, lon = lon, lat = lat } }
    actions.mirror { type = ReplicateAction, inputId = changes, outputId = ships, primaryKey = [id, t], types.t = timestamp }`);
  const fix = (id: string, minute: number) => ({ id, t: `2026-01-01 10:0${String(minute)}:00`, lon: 10.5 + minute / 100, lat: 59.5 });
  await server.pushRecords('changes', [fix('Alma', 0), fix('Alma', 1), fix('Birte', 0)].map((row) => change('fixes', 'c', row)));
  await map.open('ships', { t: Date.parse('2026-01-01T10:01:00Z'), camera: { lon: 10.5, lat: 59.5, zoom: 10 } });
  await expect(map.size).toHaveText('3 fixes of 2 objects');

  await server.pushRecords('changes', [{ ...change('fixes', 'd', {}), after: null, before: fix('Birte', 0) }]);
  await expect(map.size).toHaveText('2 fixes of 1 object');
  await server.pushRecords('changes', [change('fixes', 'u', { ...fix('Alma', 1), lon: 10.6 })]);
  await map.shows({ vessels: [{ lon: 10.6, lat: 59.5 }] });
});
