// Finds the mutants of a source file, and rewrites it so that any one of them can be switched on while it runs.
import { parseAst } from 'vitest/node';

export interface Mutant {
  /** The file, the function, the change and the code. It has no line number, so it outlives edits elsewhere. */
  readonly name: string;
  readonly line: number;
}

const isNode = (value) => typeof value?.type === 'string';
const childrenOf = (node) => Object.values(node).flat().filter(isNode);
const withoutParentheses = (node) =>
  node.type === 'ParenthesizedExpression' ? withoutParentheses(node.expression) : node;
const isChain = ({ type, operator }) => type === 'LogicalExpression' && operator !== '??';

/** Each is a node, and the text around it that asks the `mutants` global what to do. */
function* changesOf(node) {
  if (node.type === 'IfStatement' || node.type === 'ConditionalExpression')
    yield { kind: 'negate', node: node.test, around: (id) => [`mutants.negate(${id}, (`, '))'] };
  if (node.type === 'ExpressionStatement')
    yield { kind: 'remove', node, around: (id) => [`{ if (mutants.keeps(${id})) `, ' }'] };
  // Of `a && b`, only `b` is left once `a` is dropped.
  for (const operand of isChain(node) ? [node.left, node.right] : []) {
    const inner = withoutParentheses(operand);
    if (inner.operator === node.operator) continue;
    const method = operand === node.left ? 'dropTest' : 'dropValue';
    yield {
      kind: 'drop',
      node: operand,
      around: (id) => [`mutants.${method}(${id}, ${node.operator === '&&'}, (`, '))'],
    };
  }
}

function* sitesIn(node, owner?: string) {
  const isNamed = node.type === 'FunctionDeclaration' || node.type === 'VariableDeclarator';
  for (const change of changesOf(node)) yield { ...change, owner };
  for (const child of childrenOf(node)) yield* sitesIn(child, owner ?? (isNamed ? node.id.name : undefined));
}

export function mutate(path: string, source: string): { mutants: Mutant[]; code: string } {
  const seen = new Map<string, number>();
  const insertions: { at: number; rank: number; text: string }[] = [];
  const mutants = [...sitesIn(parseAst(source, { lang: 'ts' }))].map(({ kind, node, around, owner }, index) => {
    const code = source.slice(node.start, node.end).replace(/\s+/g, ' ').slice(0, 80);
    const plain = `${path.split('/').at(-1)} ${owner}: ${kind} ${code}`;
    seen.set(plain, (seen.get(plain) ?? 0) + 1);
    const name = seen.get(plain) === 1 ? plain : `${plain} (${seen.get(plain)})`;
    // Where texts meet at one place, the outer node opens first and closes last.
    const [open, close] = around(JSON.stringify(name));
    const rank = node.end - node.start - index / 1e6;
    insertions.push({ at: node.start, rank: 1e6 - rank, text: open }, { at: node.end, rank, text: close });
    return { name, line: source.slice(0, node.start).split('\n').length };
  });
  insertions.sort((a, b) => a.at - b.at || a.rank - b.rank);
  const pieces = insertions.map(({ at, text }, index) => source.slice(insertions[index - 1]?.at ?? 0, at) + text);
  return { mutants, code: pieces.join('') + source.slice(insertions.at(-1)?.at) };
}
