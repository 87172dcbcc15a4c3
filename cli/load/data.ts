import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { isScalar, LineCounter, parseDocument, visit } from 'yaml';

const MAX_BYTES = 1024 * 1024;

/** JSON is read as the YAML that it is, so both get positions in their errors and refuse a key that is given twice. */
export function readData(path: string): unknown {
  if (statSync(path).size > MAX_BYTES) throw new Error('The file is larger than the limit of 1 MiB.');
  const bytes = readFileSync(path);
  if (!isUtf8(bytes)) throw new Error('The file is not UTF-8. Save it as UTF-8.');

  // YAML and JSON both allow a lone CR as a line end, which the library does not.
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  const isJson = /\.json$/i.test(path);
  const lineCounter = new LineCounter();
  const refuse = (offset: number, problem: string): never => {
    const { line, col } = lineCounter.linePos(offset);
    throw new Error(`Not valid ${isJson ? 'JSON' : 'YAML'} at line ${line}, column ${col}: ${problem}.`);
  };
  const document = parseDocument(text, {
    schema: isJson ? 'json' : 'core',
    merge: !isJson,
    lineCounter,
    prettyErrors: false,
    // The library's own check takes time in the square of the number of keys.
    uniqueKeys: false,
  });
  for (const { code, pos, message } of [...document.errors, ...document.warnings]) {
    // The library speaks of YAML, which says little to someone who wrote JSON.
    const problem = isJson ? `Something is wrong near ${JSON.stringify(text.slice(pos[0], pos[0] + 20))}` : message;
    refuse(pos[0], code === 'MULTIPLE_DOCS' ? 'A second document starts here' : problem);
  }
  visit(document, {
    Map(_, { items, range }) {
      const seen = new Set<string>();
      for (const { key } of items) {
        if (!isScalar(key)) return refuse(range?.[0] ?? 0, 'A key must be text. Quote a value that starts with {');
        if (seen.has(String(key.value))) refuse(key.range?.[0] ?? 0, `The key '${String(key.value)}' is given twice`);
        seen.add(String(key.value));
      }
    },
  });
  return document.toJS();
}
