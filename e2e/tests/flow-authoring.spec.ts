import { existsSync } from 'node:fs';
import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Page } from '@playwright/test';
import { boxOf, cells, choose, typeOver } from '../support/controls';
import { type FlowView, middleOf } from '../support/flow-view';
import { buildHarbour, HARBOUR, HARBOUR_FILE } from '../support/harbour';
import { Lake } from '../support/lake';
import { CHECKOUT } from '../support/programs';
import type { Server } from '../support/server';
import { expect, test } from '../support/test';

test.use({ viewport: { width: 1440, height: 900 } });

/** The files have no line break in a field. */
function records(text: string): Record<string, string | undefined>[] {
  const fields = (line: string) => [...line.matchAll(/(?:^|,)(?:"([^"]*)"|([^,]*))/g)].map((field) => field[1] ?? field[2] ?? '');
  const [names = [], ...rows] = text.trim().split(/\r?\n/).map(fields);
  return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
}

/** From two tables to the fixes and top speed of each ringed bird, by mouse alone. */
async function buildAndCheck(page: Page, flow: FlowView, lake: Lake, server: Server, fixes: string, birds: string): Promise<void> {
  await lake.import('fixes.csv', fixes);
  await lake.import('birds.csv', birds);
  await flow.open();

  await flow.drag(flow.tool('Join'), await flow.inLane('access', 0.45));
  await flow.fit();
  await flow.drag(flow.output(flow.object('fixes')), flow.action('join'));
  await flow.drag(flow.output(flow.object('birds')), flow.action('join'));
  await choose(flow.field('Left column'), 'tag_local_identifier');
  await choose(flow.field('Right column'), 'tag_id');
  await expect(page.getByText(/^join, after step 1: the first \d+ rows/)).toBeVisible();

  await flow.drag(flow.output(flow.action('join')), await flow.inLane('access', 0.8));
  await flow.command('Table');
  await flow.fit();
  await flow.drag(flow.output(flow.object('fixes_joined')), await flow.inLane('application', 0.4));
  await flow.command('Aggregate');
  await flow.inspector.getByRole('button', { name: 'Add a group' }).click();
  await choose(flow.field('Column to group by'), 'animal_ring_id');
  await flow.inspector.getByRole('button', { name: 'Add a measure' }).click();
  await choose(flow.field('Function').last(), 'Greatest');
  await choose(flow.field('Column to measure'), 'ground_speed');
  await expect(flow.preview.getByRole('columnheader', { name: 'max_ground_speed' })).toBeVisible();
  expect(existsSync(join(lake.folder, 'config/pipelines.conf'))).toBe(false);

  await flow.button('Run').click();
  await flow.command('Run with all upstream');
  await expect(flow.review).toContainText('+    type = CustomDataFrameAction');
  await flow.review.getByRole('button', { name: 'Save and run' }).click();
  await expect(flow.message).toContainText('The run succeeded');

  const expected = records(birds)
    .map((bird) => ({ ring: bird['animal-ring-id'], own: records(fixes).filter((fix) => fix['tag-local-identifier'] === bird['tag-id']) }))
    .filter(({ own }) => own.length > 0)
    .map(({ ring, own }) => ({
      animal_ring_id: ring ?? '',
      row_count: own.length,
      max_ground_speed: Math.max(...own.map((fix) => Number(fix['ground-speed']))),
    }))
    .sort((a, b) => a.animal_ring_id.localeCompare(b.animal_ring_id));
  const query = 'SELECT * FROM application.fixes_joined_totals ORDER BY 1';
  expect(expected).toHaveLength(2);
  expect(await server.sql(query)).toEqual(expected);
  await flow.fit();
  await expect(flow.object('fixes_joined_totals')).toContainText('2 rows');

  const other = await Lake.create();
  await other.init();
  await other.import('fixes.csv', fixes);
  await other.import('birds.csv', birds);
  await cp(join(lake.folder, 'config/pipelines.conf'), join(other.folder, 'config/pipelines.conf'));
  await other.command('run');
  expect(JSON.parse(await other.command('sql', query, '--format', 'json'))).toEqual(expected);
  await other.remove();
}

test('dragging makes a joined and aggregated table of two real files', async ({ page, flow, lake, server }) => {
  const folder = join(CHECKOUT, '../shared/data/csv');
  test.skip(!existsSync(folder), 'needs the real files in ../shared/data, beside the checkout');
  const read = (name: string) => readFile(join(folder, `oystercatchers_assen_${name}.csv`), 'utf8');
  await buildAndCheck(page, flow, lake, server, await read('2019'), await read('reference'));
});

test('dragging makes a joined and aggregated table of two generated files', async ({ page, flow, lake, server }) => {
  const fixes = Array.from({ length: 150 }, (_, n) => `${n % 3},${(n * 7) % 23}.5\n`);
  await buildAndCheck(page, flow, lake, server, `tag-local-identifier,ground-speed\n${fixes.join('')}`, 'tag-id,animal-ring-id\n1,RG\n2,BY\n7,WW\n');
});

test.describe('in a pipeline that was written by hand', () => {
  test.beforeEach(async ({ lake, flow }) => {
    await buildHarbour(lake);
    await flow.open();
    await expect(flow.object('speeds')).toBeVisible();
  });

  test('a cycle and a flow against the zones are refused while dragging', async ({ page, flow }) => {
    await flow.hold(flow.output(flow.object('speeds')), flow.action('keep-slow'));
    await expect(flow.dragNote).toHaveText('That would make a cycle: speeds is made from keep-slow.');
    await page.mouse.up();
    await expect(flow.button('Saved')).toBeVisible();

    await flow.drag(flow.tool('Table'), await flow.inLane('raw', 0.8));
    await flow.fit();
    await flow.hold(flow.output(flow.object('calls')), flow.object('new_table'));
    await expect(flow.dragNote).toHaveText('Data flows down the zones: calls is in adjusted, and new_table in raw.');
    await page.keyboard.press('Escape');
    await page.mouse.up();
    await flow.hold(flow.object('calls'), await flow.inLane('research', 0.2));
    await expect(flow.dragNote).toContainText('Only research may depend on research');
  });

  test('a rename and a move are a small diff, and nothing else moves', async ({ page, flow, lake }) => {
    await flow.object('calls').click();
    await flow.fit();
    const before = await boxOf(flow.action('average'));
    await typeOver(flow.field('Name').first(), 'visits');
    await page.keyboard.press('Enter');
    await expect(flow.object('visits')).toHaveAttribute('aria-selected', 'true');
    const speeds = await middleOf(flow.object('speeds'));
    await flow.drag(speeds, { x: speeds.x, y: speeds.y + 100 });
    expect(await boxOf(flow.action('average'))).toEqual(before);
    await flow.save();

    const renamed = HARBOUR.replace(/(?<=Id = |from )calls|calls(?= =)/g, 'visits').replace('0" }]\n', '0" }]\n    table.name = calls\n');
    expect(await lake.read(HARBOUR_FILE)).toBe(renamed);
    expect(Object.keys(JSON.parse(await lake.read('layout.json')) as object)).toEqual(['dataObjects.speeds']);
  });

  test('several nodes are selected, copied and deleted, and all is undone', async ({ page, flow }) => {
    const [first, last] = [await boxOf(flow.action('average')), await boxOf(flow.object('speeds'))];
    await page.keyboard.down('Shift');
    await flow.drag({ x: first.x + 4, y: first.y - 40 }, { x: last.x + 40, y: last.y + 80 });
    await page.keyboard.up('Shift');
    await flow.inspector.getByRole('button', { name: 'Duplicate' }).click();
    await expect(flow.edge('average_copy', 'speeds_copy')).toBeAttached();
    await expect(flow.edge('calls', 'average_copy')).toBeAttached();

    await flow.fit();
    await flow.object('calls').click();
    await page.keyboard.press('Delete');
    const question = page.getByRole('dialog', { name: 'Delete' });
    await expect(question).toContainText('These depend on it: average, average_copy, keep-slow, speeds, speeds_copy.');
    await question.getByRole('button', { name: 'Delete' }).click();
    await expect(flow.action('average')).toHaveAttribute('data-problem', 'error');

    await page.keyboard.press('ControlOrMeta+Z');
    await page.keyboard.press('ControlOrMeta+Z');
    await expect(flow.button('Saved')).toBeVisible();
    await flow.button('Redo').click();
    await expect(flow.object('speeds_copy')).toBeAttached();
  });

  test('a step is added, connected and saved by keyboard alone', async ({ page, flow, lake }) => {
    const press = async (...keys: string[]) => {
      for (const key of keys) {
        await page.keyboard.press(key);
        await flow.isSettled();
      }
    };
    await press('/');
    await page.keyboard.type('calls');
    await press('Enter', 'n');
    await expect(page.getByRole('menuitem', { name: 'Filter' })).toBeFocused();
    await press('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowDown', 'Enter');
    await expect(flow.action('query-calls')).toHaveAttribute('aria-selected', 'true');

    await press('/');
    await page.keyboard.type('arrivals');
    await press('Enter', 'c', 'ArrowRight', 'ArrowRight', 'ArrowRight');
    await expect(flow.dragNote).toHaveText('Connect');
    await press('Enter', 'ControlOrMeta+S');
    await flow.review.getByRole('button', { name: 'Save', exact: true }).press('Enter');

    await expect(flow.button('Saved')).toBeVisible();
    expect(await lake.read(HARBOUR_FILE)).toContain('inputIds = [calls, arrivals]');
  });

  test('forms write filters and columns, SQL completes, and a fault shows in all three places', async ({ page, flow }) => {
    await flow.drag(flow.tool('Filter'), flow.object('arrivals'));
    await choose(flow.field('Column'), 'knots');
    await choose(flow.field('Test'), 'is over');
    await typeOver(flow.field('Value'), '9');
    await page.keyboard.press('Enter');
    await expect(page.getByText('filter-arrivals, after step 1: 2 rows, 2 columns')).toBeVisible();

    await flow.inspector.getByRole('button', { name: 'Add a step' }).click();
    await flow.command('Select columns');
    await flow.inspector.getByRole('checkbox', { name: 'ship' }).click();
    await expect(cells(flow.preview, 2)).toHaveText(['Birte']);

    await flow.inspector.getByRole('button', { name: 'Add a step' }).click();
    await flow.command('SQL');
    await typeOver(flow.field('SQL of the step'), 'select sh');
    await expect(page.getByRole('option', { name: /^ship/ })).toBeVisible();
    await page.keyboard.type('op from arrivals');
    const fault = 'There is no column shop. Did you mean ship?';
    await expect(flow.inspector.locator('.step.open')).toContainText(fault);
    await expect(flow.action('filter-arrivals').getByRole('img', { name: 'has an error' })).toBeVisible();
    await page.getByRole('button', { name: /^Problems/ }).click();
    await expect(page.getByRole('list', { name: 'Problems' })).toContainText(fault);
  });

  test('a source is set up in its form and tested', async ({ page, flow }) => {
    await flow.drag(flow.tool('CSV files'), await flow.inLane('landing', 0.8));
    await expect(flow.inspector).toContainText('It needs the setting path.');
    for (const [path, answer] of Object.entries({ nowhere: 'has no file with columns', arrivals: 'It has 1 file with 2 columns.' })) {
      await typeOver(flow.field('Path'), path);
      await page.getByRole('button', { name: 'Test connection' }).click();
      await expect(flow.inspector).toContainText(answer);
    }
    await expect(cells(flow.preview, 1)).toHaveText(['Alma', '10']);
  });
});

test('a live feed is dragged in with its table, whose preview waits for rows, and which then plays', async ({ page, server, flow, map }) => {
  await flow.open();
  await flow.tool('Live feed').scrollIntoViewIfNeeded();
  await flow.drag(flow.tool('Live feed'), await flow.inLane('raw', 0.5));
  await flow.save();
  await flow.fit();
  await flow.object('feed').click();
  await expect(page.getByText('No preview yet.')).toBeVisible();

  const fix = (n: number) => ({ id: 'yawl', time: `2024-06-13T08:0${n}:00Z`, lon: 3 + n / 10, lat: 56 });
  await server.pushRecords('feed', [fix(0), fix(1), { ...fix(2), lon: null }]);
  await expect(cells(flow.preview, 2)).toContainText(['yawl', /08:01/, '3.1']);
  await page.goto('/#/lake/feed');
  await page.getByRole('link', { name: 'Play', exact: true }).click();
  await expect(map.size).toHaveText('2 fixes of 1 object');
  await expect(map.leftOut).toHaveText(['1 row without an id, a time or a position']);
});
