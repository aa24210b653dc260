import type { Completion, CompletionContext, CompletionResult } from '@codemirror/autocomplete';
import { syntaxTree } from '@codemirror/language';
import { type Catalog, type Column, sameName, type SqlFunction, type Table, TABLE_FUNCTIONS } from './catalog';
import { KEYWORDS, TYPES } from './dialect';
import { expectsTable, mentionedTables, statementAt, type Token } from './statement';

const WORD = /[\p{L}\p{N}_]*/u;
const OPEN_TABLE_ARGUMENT = new RegExp(`\\b(?:${[...TABLE_FUNCTIONS.keys()].join('|')})\\s*\\(\\s*'[^']*`, 'i');
const UNCOMPLETED_KINDS = ['String', 'QuotedIdentifier', 'Number', 'LineComment', 'BlockComment'];

export function complete(context: CompletionContext, catalog: Catalog): CompletionResult | null {
  const result = candidates(context, catalog);
  const { quote } = catalog;
  if (!result || quote === undefined) return result;
  const requoted = (option: Completion) =>
    typeof option.apply === 'string' && option.apply.startsWith('"') ? { ...option, apply: quoted(option.label, quote) } : option;
  return { ...result, options: result.options.map(requoted) };
}

function candidates(context: CompletionContext, catalog: Catalog): CompletionResult | null {
  const { state, pos, explicit } = context;
  const call = context.matchBefore(OPEN_TABLE_ARGUMENT);
  if (call) return { from: call.from + call.text.indexOf("'") + 1, options: tablesFor(call.text, catalog) };
  if (UNCOMPLETED_KINDS.includes(syntaxTree(state).resolveInner(pos, -1).name)) return null;

  const { from, text: typed } = context.matchBefore(WORD) ?? { from: pos, text: '' };
  const tokens = statementAt(state, pos);
  const before = tokens.filter((token) => token.to <= from);
  const [qualifier, dot] = before.slice(-2);
  if (qualifier && dot?.text === '.') return { from, options: members(qualifier.text, tokens, catalog) };
  if (typed === '' && !explicit) return null;
  if (expectsTable(before, before.length)) return { from, options: sources(catalog) };

  const options = [
    ...columns([...(catalog.columns ?? []), ...mentionedTables(tokens, catalog).flatMap((mention) => mention.columns)]),
    ...keywords(typed),
    ...catalog.functions.map(described),
    ...catalog.tables.map((table) => ({ ...plainTable(table), boost: -2 })),
    ...schemas(catalog),
  ];
  return { from, options };
}

/** What may follow `qualifier.`: a schema's tables, or a table's columns. */
function members(qualifier: string, tokens: Token[], catalog: Catalog): Completion[] {
  const mentions = mentionedTables(tokens, catalog).filter((mention) => sameName(mention.qualifier, qualifier));
  const owners = mentions.length > 0 ? mentions : catalog.tables.filter(({ name }) => sameName(name, qualifier));
  return [
    ...catalog.tables.filter(({ schema }) => sameName(schema, qualifier)).map(plainTable),
    ...columns(owners.flatMap((owner) => owner.columns)),
  ];
}

/** What may follow `from`. */
function sources(catalog: Catalog): Completion[] {
  return [
    ...catalog.tables.map(plainTable),
    ...catalog.tables.filter(({ schema }) => schema !== '').map(({ schema, name }) => ({
      label: `${schema}.${name}`,
      apply: `${quoted(schema)}.${quoted(name)}`,
      detail: 'table',
      boost: -1,
    })),
    ...schemas(catalog),
    ...[...TABLE_FUNCTIONS].map(([label, { about }]) => ({ label, detail: 'function', info: about, boost: -2 })),
  ];
}

function tablesFor(call: string, catalog: Catalog): Completion[] {
  const called = TABLE_FUNCTIONS.get(call.slice(0, call.indexOf('(')).trim().toLowerCase());
  return catalog.tables.filter((table) => called?.takes(table)).map(({ schema, name }) => ({ label: name, detail: schema }));
}

/** Spelled as its reference has it. */
function described({ name, calls, about }: SqlFunction): Completion {
  const label = calls.toLowerCase().startsWith(`${name}(`) ? calls.slice(0, name.length) : name;
  const info = `${calls}\n\n${about.replaceAll('`', '')}`.trim();
  return { label, detail: 'function', boost: -1, ...(info === '' ? {} : { info }) };
}

function plainTable({ schema, name }: Table): Completion {
  return { label: name, apply: quoted(name), detail: schema === '' ? 'input' : `table in ${schema}` };
}

function schemas(catalog: Catalog): Completion[] {
  const names = new Set(catalog.tables.map((table) => table.schema).filter((schema) => schema !== ''));
  return [...names].map((name) => ({ label: name, apply: quoted(name), detail: 'schema', boost: -3 }));
}

function columns(all: Column[]): Completion[] {
  const types = new Map(all.map(({ name, type }) => [name, type]));
  return [...types].map(([name, type]) => ({ label: name, apply: quoted(name), detail: type, boost: 2 }));
}

/** In the case in which the word was begun. */
function keywords(typed: string): Completion[] {
  const upper = typed === typed.toUpperCase();
  return [...KEYWORDS, ...TYPES].map((word) => ({ label: upper ? word.toUpperCase() : word }));
}

function quoted(name: string, quote = '"'): string {
  const isPlain = /^[a-z_][a-z\d_]*$/.test(name) && !KEYWORDS.includes(name);
  return isPlain ? name : `${quote}${name.replaceAll(quote, quote + quote)}${quote}`;
}
