/** A double holds any 15 digits, so only a longer number or an exponent can be read as another than was written. */
const SUSPECT = /\d(?:[\d.]{15}|[eE][+-]?\d)/;
/** A quote opens or closes a string unless it is escaped. */
const TOKEN = /\\.|"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

const digitsOf = (number: string): string => number.replace(/[eE].*|\D/g, '').replace(/^0+|(?<!0)0+$/g, '');

function isExact(written: string): boolean {
  const value = Number(written);
  const digits = digitsOf(written);
  if (!Number.isFinite(value) || digits !== digitsOf(String(value))) return false;
  // Some provider packages parse the arguments and write them again, so a long id may have been rounded already.
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER || (/[eE]/.test(written) && digits.length < 15);
}

/** Says which number in valid JSON would not reach a tool as it was written, if any. */
export function inexactNumberIn(json: string): string | undefined {
  if (!SUSPECT.test(json)) return undefined;
  let isInString = false;
  for (const [token] of json.matchAll(TOKEN)) {
    if (token === '"') isInString = !isInString;
    else if (!isInString && !isExact(token))
      return `the number ${token.slice(0, 40)} cannot be read exactly. Send it as a string, or with at most 15 digits`;
  }
  return undefined;
}
