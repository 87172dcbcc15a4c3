// JSON Schema reads patterns with the `u` flag, under which JavaScript refuses spellings that other languages accept
// and that servers therefore send, such as `[\w-.]`, `\_` and a bare `{`.

const TOKENS = /\\[pPu]\{[^}]*\}|\{\d+(?:,\d*)?\}|\\.|\[(?:\\.|[^\\\]])*\]|[{}\]]/gsu;
const IN_CLASS = /(-?)(\\[dDsSwW]|\\[pP]\{[^}]*\})(-?)|\\./gsu;

/** An escaped letter stays, and is refused: Python's `\Z` must not turn into a `Z`. */
const withoutNeedlessEscape = (token: string): string => token.replace(/^\\([^a-zA-Z\d^$\\.*+?()[\]{}|/])$/u, '$1');

function inClass(token: string, before: string, set: string | undefined, after: string): string {
  if (set !== undefined) return `${before && '\\-'}${set}${after && '\\-'}`;
  return token === '\\-' ? token : withoutNeedlessEscape(token);
}

function respelt(token: string): string {
  // To JavaScript, `[[:alpha:]]` is one of the characters `[:alph`, and then a bracket.
  const posix = /^\[.*(\[:\^?[a-z]+:\])$/s.exec(token)?.[1];
  if (posix)
    throw new SyntaxError(`a pattern has the POSIX class ${posix}, which JSON Schema lacks. Use a range, such as A-Z`);
  if (token.length === 1) return `\\${token}`;
  return token.startsWith('[') ? token.replace(IN_CLASS, inClass) : withoutNeedlessEscape(token);
}

/** The same pattern in a spelling that the `u` flag accepts. It throws if there is none. */
export function unicodePattern(pattern: string): string {
  const spelling = pattern.replace(TOKENS, respelt);
  RegExp(spelling, 'u');
  return spelling;
}
