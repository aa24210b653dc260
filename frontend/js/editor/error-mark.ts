import { type EditorState, type Extension, StateEffect, StateField } from '@codemirror/state';
import { Decoration, EditorView, hoverTooltip } from '@codemirror/view';

interface ErrorMark {
  from: number;
  to: number;
  message: string;
}

/** A quoted text, a possibly dotted name, or one other character. */
const WORDS = /'[^']*'|"[^"]*"|[\p{L}\p{N}_.]+|\S/gu;

export const setErrorMark = StateEffect.define<ErrorMark | null>();

const underline = Decoration.mark({ class: 'cm-sql-error' });

const currentMark = StateField.define<ErrorMark | null>({
  create: () => null,
  update(mark, transaction) {
    for (const effect of transaction.effects) {
      if (effect.is(setErrorMark)) return effect.value;
    }
    return transaction.docChanged ? null : mark;
  },
  provide: (field) =>
    EditorView.decorations.from(field, (mark) => Decoration.set(mark ? underline.range(mark.from, mark.to) : [])),
});

const messageOnHover = hoverTooltip(
  (view, position) => {
    const mark = view.state.field(currentMark);
    if (!mark || position < mark.from || position > mark.to) return null;
    const dom = document.createElement('div');
    dom.className = 'cm-sql-error-message';
    dom.textContent = mark.message;
    return { pos: mark.from, end: mark.to, above: true, create: () => ({ dom }) };
  },
  { hideOn: (transaction) => transaction.state.field(currentMark) === null },
);

export const errorMark: Extension = [currentMark, messageOnHover];

/** Marks the word at a 1-based position or, where the text ends too early, the last one before it. */
export function markAt(state: EditorState, line: number, column: number, message: string): ErrorMark | null {
  const { doc } = state;
  const target = doc.line(Math.min(Math.max(line, 1), doc.lines));
  // The server counts characters, and CodeMirror UTF-16 units.
  const offset = Array.from(target.text).slice(0, Math.max(column - 1, 0)).join('').length;
  const position = line > doc.lines ? doc.length : target.from + offset;
  for (let number = target.number; number >= 1; number--) {
    const { from, text } = doc.line(number);
    const words = [...text.matchAll(WORDS)].map((word) => ({
      from: from + word.index,
      to: from + word.index + word[0].length,
    }));
    const word = words.find(({ to }) => to > position) ?? words.at(-1);
    if (word) return { ...word, message };
  }
  return null;
}
