// Which tools fit a query best: BM25 over their names, descriptions and arguments.
import type MiniSearch from 'minisearch';
import { isObject } from '../base/json.ts';
import { loadMiniSearch, loadStemmer } from '../base/on-demand.cjs';
import type { ToolDeclaration } from '../model/spec.ts';

type Tools = readonly ToolDeclaration[];

/** Scripts that put no space between words, or whose words take particles. */
const UNSPACED = /([\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]+)/u;
const FILLERS = new Set(
  `a an and any are as at be by can could do for from have how i if in is it me my need of on or please that the this
  to want was what which will with would you your`.split(/\s+/),
);
const MAX_QUERY_LENGTH = 2000;
const INDEXES_KEPT = 8;

/** Each piece and each pair of neighbours, which finds Chinese and Japanese words with no dictionary. */
const withPairs = (pieces: readonly string[]): string[] =>
  pieces.flatMap((piece, index) => (index === 0 ? piece : [piece, pieces[index - 1] + piece]));

/** `GitHub` gives `Git`, `Hub` and `GitHub`, so that it is found however it is written. */
const partsOf = (word: string): string[] =>
  withPairs(word.split(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u));

const tokenize = (text: string): string[] =>
  text
    .normalize('NFKC')
    .split(UNSPACED)
    .flatMap((piece, index) =>
      index % 2 ? withPairs([...piece]) : (piece.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).flatMap(partsOf),
    );

function argumentsOf(tool: ToolDeclaration): string {
  const properties = tool.type === 'function' ? tool.inputSchema.properties : undefined;
  return Object.entries(isObject(properties) ? properties : {})
    .map(([name, schema]) => `${name} ${(isObject(schema) && schema.description) || ''}`)
    .join(' ');
}

/** The libraries are loaded only by programs that search. */
function buildIndex(tools: Tools): MiniSearch {
  // Its CommonJS build exports the class itself, though its types say otherwise.
  const Index = loadMiniSearch() as unknown as typeof MiniSearch;
  const { stemmer } = loadStemmer();
  const index = new Index({
    fields: ['name', 'description', 'arguments'],
    tokenize,
    processTerm: (term) => (FILLERS.has(term.toLowerCase()) ? null : stemmer(term)),
    searchOptions: { boost: { name: 2 } },
  });
  index.addAll(tools.map((tool, id) => ({ ...tool, id, arguments: argumentsOf(tool) })));
  return index;
}

/** By a list's first tool. Runs that compute their tools have lists of their own, which often hold the same tools. */
const indexes = new WeakMap<ToolDeclaration, readonly { readonly tools: Tools; readonly index: MiniSearch }[]>();

function indexFor(first: ToolDeclaration, tools: Tools): MiniSearch {
  const kept = indexes.get(first) ?? [];
  const same = kept.find(
    (each) => each.tools.length === tools.length && each.tools.every((tool, at) => tool === tools[at]),
  );
  if (same) return same.index;
  const index = buildIndex(tools);
  indexes.set(first, [{ tools, index }, ...kept].slice(0, INDEXES_KEPT));
  return index;
}

/** The tools that have anything in common with the query, best first. One that has just that name comes before all. */
export function rankTools(tools: Tools, query: string): ToolDeclaration[] {
  if (tools[0] === undefined) return [];
  const hits = indexFor(tools[0], tools).search(query.slice(0, MAX_QUERY_LENGTH));
  const named = tools.filter(({ name }) => name === query.trim());
  return [...new Set([...named, ...hits.map(({ id }) => tools[id] as ToolDeclaration)])];
}
