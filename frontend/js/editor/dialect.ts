import { PostgreSQL, SQLDialect } from '@codemirror/lang-sql';

// PostgreSQL's own list has some 800 words, among them common column names such as `id`, `name` and `length`.
export const KEYWORDS = `
  all analyze and any as asc between by case cast create cross cube current current_date current_timestamp
  delete desc describe distinct drop else end escape except exists explain extract false filter first following
  from full group grouping having ilike in inner insert intersect interval into is join last lateral left like
  limit natural not null nulls offset on or order outer over partition preceding qualify range recursive right
  rollup row rows select set sets show similar table tables then true try_cast unbounded union unnest update
  using values view when where window with within`.trim().split(/\s+/);

export const TYPES = `
  bigint boolean bytea char date decimal double float int integer numeric precision real smallint text time
  timestamp timestamptz varchar`.trim().split(/\s+/);

export const dialect = SQLDialect.define({
  ...PostgreSQL.spec,
  keywords: KEYWORDS.join(' '),
  types: TYPES.join(' '),
});
