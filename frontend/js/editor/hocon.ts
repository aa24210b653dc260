import { StreamLanguage } from '@codemirror/language';

/** Only colours. The server says what is wrong. */
export const hocon = StreamLanguage.define<{ isInLongString: boolean }>({
  startState: () => ({ isInLongString: false }),
  token(stream, state) {
    if (state.isInLongString || stream.match('"""')) {
      state.isInLongString = !stream.match(/^.*?"""+/);
      if (state.isInLongString) stream.skipToEnd();
      return 'string';
    }
    if (stream.match(/^(#|\/\/).*/)) return 'comment';
    if (stream.match(/^"([^"\\]|\\.)*"?/)) return 'string';
    if (stream.match(/^\$\{[^}]*\}?/) || stream.match(/^include\b/)) return 'keyword';
    if (stream.match(/^(-?\d[\d.]*|true|false|null)(?![\w-])/)) return 'number';
    if (!stream.match(/^[\w.-]+/)) stream.next();
    return null;
  },
});
