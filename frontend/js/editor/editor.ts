import { acceptCompletion, autocompletion, closeCompletion } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap, isolateHistory } from '@codemirror/commands';
import { markdownLanguage } from '@codemirror/lang-markdown';
import { bracketMatching } from '@codemirror/language';
import { Annotation, Transaction } from '@codemirror/state';
import { EditorView, highlightActiveLineGutter, highlightSpecialChars, keymap, lineNumbers, tooltips } from '@codemirror/view';
import type { Catalog } from './catalog';
import { complete } from './completion';
import { dialect } from './dialect';
import { errorMark, markAt, setErrorMark } from './error-mark';
import { hocon } from './hocon';
import { theme } from './theme';

/** A `step` is the SQL of a form's field, and `plain` any other code there. */
export type Language = 'query' | 'step' | 'hocon' | 'markdown' | 'plain';

export interface EditorHandle {
  text(): string;
  /** As `setText`, but it replaces only what differs, so the cursor and the view stay. */
  update(text: string): void;
  /** Puts the cursor on a 1-based line, near the top. */
  showLine(line: number): void;
  /** Underlines a 1-based line until the next edit. */
  markLine(line: number, message: string): void;
  /** Can be undone. Does not call `onChange`: the caller knows the text. */
  setText(text: string): void;
  /** Inserts at the cursor and takes the focus. Calls `onChange`. */
  insert(text: string): void;
  /** Takes a `Catalog` as JSON. */
  setCatalog(json: string): void;
  /** Underlines the word at a 1-based position until the next edit. */
  markError(line: number, column: number, message: string): void;
  clearError(): void;
  focus(): void;
  destroy(): void;
}

const setByCaller = Annotation.define<true>();

export function mountEditor(
  container: HTMLElement,
  language: Language,
  label: string,
  text: string,
  onChange: (text: string) => void,
  onRun: () => void,
): EditorHandle {
  let catalog: Catalog = { tables: [], functions: [] };

  const run = (view: EditorView) => {
    closeCompletion(view);
    onRun();
    return true;
  };

  const sql = [dialect, autocompletion({ override: [(context) => complete(context, catalog)], icons: false })];
  const gutter = [lineNumbers(), highlightActiveLineGutter()];
  // The list of completions may be wider than a field.
  const inField = [EditorView.lineWrapping, tooltips({ position: 'fixed' })];
  const own = { query: [sql, gutter], step: [sql, inField], hocon: [hocon, gutter], markdown: [markdownLanguage, gutter, EditorView.lineWrapping], plain: inField };

  const view = new EditorView({
    parent: container,
    doc: text,
    extensions: [
      own[language],
      theme,
      errorMark,
      highlightSpecialChars(),
      history(),
      bracketMatching(),
      keymap.of([
        { key: 'Mod-Enter', run, stopPropagation: true },
        // Only while the list is open; otherwise Tab moves the focus on.
        { key: 'Tab', run: acceptCompletion },
        ...defaultKeymap,
        ...historyKeymap,
      ]),
      EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((change) => change.annotation(setByCaller))) {
          onChange(state.doc.toString());
        }
      }),
    ],
  });

  const lineAt = (line: number) => view.state.doc.line(Math.min(Math.max(line, 1), view.state.doc.lines));

  return {
    text: () => view.state.doc.toString(),
    update(text) {
      const [before, after] = [view.state.doc.toString(), view.state.toText(text).toString()];
      const shorter = Math.min(before.length, after.length);
      let [from, fromEnd] = [0, 0];
      while (from < shorter && before[from] === after[from]) from++;
      while (fromEnd < shorter - from && before.at(-1 - fromEnd) === after.at(-1 - fromEnd)) fromEnd++;
      view.dispatch({
        changes: { from, to: before.length - fromEnd, insert: after.slice(from, after.length - fromEnd) },
        annotations: [setByCaller.of(true), Transaction.addToHistory.of(false)],
      });
    },
    showLine(line) {
      const { from } = lineAt(line);
      view.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: 'start', yMargin: 40 }) });
    },
    markLine(line, message) {
      const { from, to, text } = lineAt(line);
      const start = from + text.length - text.trimStart().length;
      view.dispatch({ effects: setErrorMark.of(start < to ? { from: start, to, message } : null) });
    },
    setText(text) {
      const replacement = view.state.toText(text);
      if (replacement.eq(view.state.doc)) return;
      view.dispatch({
        changes: { from: 0, to: view.state.doc.length, insert: replacement },
        selection: { anchor: replacement.length },
        annotations: [setByCaller.of(true), isolateHistory.of('full')],
      });
    },
    insert(text) {
      view.dispatch(view.state.replaceSelection(text), {
        annotations: isolateHistory.of('full'),
        scrollIntoView: true,
      });
      view.focus();
    },
    setCatalog(json) {
      catalog = JSON.parse(json) as Catalog;
    },
    markError(line, column, message) {
      const mark = markAt(view.state, line, column, message);
      const reveal = mark ? [EditorView.scrollIntoView(mark.from)] : [];
      view.dispatch({ effects: [setErrorMark.of(mark), ...reveal] });
    },
    clearError() {
      view.dispatch({ effects: setErrorMark.of(null) });
    },
    focus() {
      view.focus();
    },
    destroy() {
      view.destroy();
    },
  };
}
