// Finds the tables that a statement mentions. It reads tokens, since a statement being typed seldom parses.

import { syntaxTree } from '@codemirror/language';
import type { EditorState } from '@codemirror/state';
import { type Catalog, type Column, findTables, TABLE_FUNCTIONS } from './catalog';

export interface Token {
  /** The grammar's name for it: `Identifier`, `Keyword`, `String`, `(` and so on. */
  kind: string;
  /** In lower case and without quotes. */
  text: string;
  from: number;
  to: number;
}

export interface Mention {
  /** The alias, or else the table's name. */
  qualifier: string;
  columns: Column[];
}

const NAME_KINDS = ['Identifier', 'QuotedIdentifier', 'Type'];
const CLAUSES = ['select', 'from', 'join', 'on', 'using', 'where', 'by', 'having', 'limit', 'set', 'values'];
const BEFORE_TABLE = ['from', 'join', 'into', 'update', 'table', 'describe'];

/** The tokens between the semicolons on either side of `position`, without comments. */
export function statementAt(state: EditorState, position: number): Token[] {
  const tokens: Token[] = [];
  const cursor = syntaxTree(state).cursor();
  while (cursor.next()) {
    const { name: kind, from, to } = cursor;
    if (from === to || cursor.node.firstChild || kind.endsWith('Comment')) continue;
    const text = state.sliceDoc(from, to);
    if (text !== ';') tokens.push({ kind, text: text.replace(/^['"]|['"]$/g, '').toLowerCase(), from, to });
    else if (from < position) tokens.length = 0;
    else break;
  }
  return tokens;
}

/** Whether a table's name belongs at `index`. */
export function expectsTable(tokens: Token[], index: number): boolean {
  const previous = tokens[index - 1];
  if (previous?.kind === 'Keyword') {
    // `extract(hour from t)` and `is distinct from t` are followed by a value.
    const isValue = tokens[index - 4]?.text === 'extract' || tokens[index - 2]?.text === 'distinct';
    return BEFORE_TABLE.includes(previous.text) && !(previous.text === 'from' && isValue);
  }
  if (previous?.text !== ',') return false;
  const clause = tokens.slice(0, index).findLast(({ kind, text }) => kind === 'Keyword' && CLAUSES.includes(text));
  return clause?.text === 'from';
}

export function mentionedTables(tokens: Token[], catalog: Catalog): Mention[] {
  return tokens.flatMap((_, index) => (expectsTable(tokens, index) ? mentionAt(tokens, index, catalog) : []));
}

function mentionAt(tokens: Token[], index: number, catalog: Catalog): Mention[] {
  const text = (offset: number) => tokens[index + offset]?.text ?? '';
  const called = text(1) === '(' ? TABLE_FUNCTIONS.get(text(0)) : undefined;
  let path = [text(0)];
  let length = 1;
  if (called) {
    path = text(2).split('.');
    let depth = 0;
    length = tokens.slice(index).findIndex(({ kind }) => (depth += Number(kind === '(') - Number(kind === ')')) === 0 && kind === ')') + 1;
  } else if (text(1) === '.') {
    path = [text(0), text(2)];
    length = 3;
  }
  const next = tokens[index + length + (text(length) === 'as' ? 1 : 0)];
  const alias = next && NAME_KINDS.includes(next.kind) ? next.text : undefined;
  return findTables(catalog, path).map((table) => ({
    qualifier: alias ?? table.name,
    columns: called?.columns(table) ?? table.columns,
  }));
}
