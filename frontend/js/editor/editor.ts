import { acceptCompletion, autocompletion, closeCompletion } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap, isolateHistory } from '@codemirror/commands';
import { bracketMatching } from '@codemirror/language';
import { Annotation } from '@codemirror/state';
import { EditorView, highlightActiveLineGutter, highlightSpecialChars, keymap, lineNumbers } from '@codemirror/view';
import type { Catalog } from './catalog';
import { complete } from './completion';
import { dialect } from './dialect';
import { errorMark, markAt, setErrorMark } from './error-mark';
import { theme } from './theme';

export interface EditorHandle {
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

  const view = new EditorView({
    parent: container,
    doc: text,
    extensions: [
      dialect,
      theme,
      errorMark,
      lineNumbers(),
      highlightActiveLineGutter(),
      highlightSpecialChars(),
      history(),
      bracketMatching(),
      autocompletion({ override: [(context) => complete(context, catalog)], icons: false }),
      keymap.of([
        { key: 'Mod-Enter', run, stopPropagation: true },
        // Only while the list is open; otherwise Tab moves the focus on.
        { key: 'Tab', run: acceptCompletion },
        ...defaultKeymap,
        ...historyKeymap,
      ]),
      EditorView.contentAttributes.of({ 'aria-label': 'SQL query', tabindex: '0' }),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((change) => change.annotation(setByCaller))) {
          onChange(state.doc.toString());
        }
      }),
    ],
  });

  return {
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
