export interface Column {
  name: string;
  type: string;
}

export interface Table {
  schema: string;
  name: string;
  /** Whether its rows are positions of moving things, which `fixes` can read. */
  moving: boolean;
  columns: Column[];
}

export interface SqlFunction {
  /** In lower case. */
  name: string;
  /** One on each line. */
  calls: string;
  about: string;
}

export interface Catalog {
  tables: Table[];
  functions: SqlFunction[];
  /** Those of the rows that an expression is about, which it need not name. */
  columns?: Column[];
  /** What goes around a name that needs it, if not double quotes. */
  quote?: string;
}

const FIX_COLUMNS: Column[] = [
  { name: 'id', type: 'moving thing' },
  { name: 't', type: 'timestamp' },
  { name: 'lon', type: 'double' },
  { name: 'lat', type: 'double' },
];

export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

/** The tables that `name` or `schema.name` may mean. */
export function findTables(catalog: Catalog, path: string[]): Table[] {
  const [name = '', schema] = path.toReversed();
  return catalog.tables.filter(
    (table) => sameName(table.name, name) && (schema === undefined || sameName(table.schema, schema)),
  );
}

function fixColumns(table: Table): Column[] {
  const others = table.columns.filter(({ name }) => !FIX_COLUMNS.some((fixed) => sameName(fixed.name, name)));
  return [...FIX_COLUMNS, ...others];
}

export interface TableFunction {
  about: string;
  /** Whether it can read the table that its first argument names. */
  takes: (table: Table) => boolean;
  columns: (table: Table) => Column[];
}

const isMoving = (table: Table) => table.moving;

const events = (about: string, ...more: Column[]): TableFunction => ({
  about,
  takes: isMoving,
  columns: () => [
    { name: 'id', type: 'moving thing' },
    { name: 't', type: 'timestamp' },
    { name: 'event', type: 'string' },
    { name: 'lon', type: 'double' },
    { name: 'lat', type: 'double' },
    ...more,
  ],
});
const SECONDS = { name: 'seconds', type: 'double' };

export const TABLE_FUNCTIONS = new Map<string, TableFunction>([
  ['fixes', { about: "fixes('table')\n\nEach row with a time and a position.", takes: isMoving, columns: fixColumns }],
  ['valid_fixes', { about: "valid_fixes('table')\n\nThe fixes that are not marked as outliers.", takes: isMoving, columns: fixColumns }],
  [
    'tracks',
    {
      about: "tracks('table'[, from, to[, area[, metres]]])\n\nOne row for each object, with its valid fixes as a moving point.",
      takes: isMoving,
      columns: () => [
        { name: 'id', type: 'moving thing' },
        { name: 'trip', type: 'moving point' },
      ],
    },
  ],
  [
    'fence_events',
    events("fence_events('table', 'areas'[, margin => metres][, dwell => interval])\n\nEach enter, exit, cross and dwell.", SECONDS),
  ],
  [
    'proximity_events',
    events("proximity_events('table', metres)\n\nEach time that two objects come near, and part.", { name: 'metres', type: 'double' }, { name: 'other', type: 'moving thing' }),
  ],
  ['silence_events', events("silence_events('table', interval)\n\nEach time that an object goes silent, and is back.", SECONDS)],
  [
    'as_of',
    {
      about: "as_of('table', version or time)\n\nThe table as it was then.",
      takes: ({ schema }) => !['landing', 'raw', 'system'].includes(schema),
      columns: (table) => table.columns,
    },
  ],
]);
