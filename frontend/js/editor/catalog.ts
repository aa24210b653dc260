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

export interface Catalog {
  tables: Table[];
  functions: string[];
  /** Those of the rows that an expression is about, which it need not name. */
  columns?: Column[];
  /** What goes around a name that needs it, if not double quotes. */
  quote?: string;
}

/** Table functions that take the name of a moving table as a string. */
export const FIX_FUNCTIONS = ['fixes', 'valid_fixes'];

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

export function fixColumns(table: Table): Column[] {
  const others = table.columns.filter(({ name }) => !FIX_COLUMNS.some((fixed) => sameName(fixed.name, name)));
  return [...FIX_COLUMNS, ...others];
}
