import { type CommandArgument, forEachChild, parse, type Redirect, type SyntaxNode } from 'unbash';

/** One argument. Its `value` is what the program gets, unless the shell changes it first. */
export interface Word {
  readonly value: string;
  /** `'glob'` becomes names of files, and `'computed'` anything at all. */
  readonly kind: 'literal' | 'glob' | 'computed';
}

/** What a script does, wherever in it that is: in a pipe, a substitution, a here-document or a function. */
export type Action =
  | { readonly type: 'run'; readonly variables: readonly Word[]; readonly words: readonly Word[] }
  | { readonly type: 'read' | 'write'; readonly file: Word }
  | { readonly type: 'unclear'; readonly why: string };

/**
 * Syntax that runs nothing but the commands written inside it. All else is unclear: arithmetic, `[[ ]]`, indices and
 * `${name@P}`, for example, evaluate the contents of variables as code.
 */
const PLAIN: ReadonlySet<string> = new Set<SyntaxNode['type']>([
  ...(['Statement', 'CompoundList', 'Pipeline', 'AndOr', 'Negation', 'Time', 'Subshell', 'BraceGroup'] as const),
  ...(['If', 'Elif', 'While', 'Case', 'CaseItem', 'Redirected', 'FileDescriptor', 'HereString', 'HereDoc'] as const),
  ...(['HereDocDelimiter', 'HereDocBody', 'Word', 'Literal', 'Glob', 'SingleQuoted', 'DoubleQuoted'] as const),
  ...(['AnsiCQuoted', 'SimpleExpansion', 'BraceExpansion', 'Default', 'Remove'] as const),
]);

/** By convention, variables in lower case are the script's own. One such as PATH changes what programs do. */
const OWN_VARIABLE = /^[a-z][a-z\d]*$/;

/** In nodes. The parser reads the rest of the script again at each level of substitution. */
const MAX_DEPTH = 100;
const TOO_DEEP: Action = { type: 'unclear', why: 'it is nested too deeply' };

function kindOf(node: SyntaxNode): Word['kind'] {
  if (node.type === 'Literal' || node.type === 'SingleQuoted' || node.type === 'AnsiCQuoted') return 'literal';
  if (node.type !== 'Word' && node.type !== 'DoubleQuoted' && node.type !== 'Glob') return 'computed';
  const kinds = (node.parts ?? []).map(kindOf);
  if (kinds.includes('computed')) return 'computed';
  return node.type === 'Glob' || kinds.includes('glob') ? 'glob' : 'literal';
}

function wordOf(word: CommandArgument): Word {
  if (word.type === 'Assignment') return { value: word.text, kind: kindOf(word.value) };
  return { value: word.value, kind: kindOf(word) };
}

function redirection({ operator, target }: Redirect): Action[] {
  if (target === undefined) return [];
  const file = wordOf(target);
  const isDescriptor = operator.endsWith('&') && /^(\d+-?|-)$/.test(file.value);
  if (file.kind === 'literal' && (isDescriptor || /^\/dev\/(null|stdout|stderr)$/.test(file.value))) return [];
  return [{ type: operator === '<' ? 'read' : 'write', file }];
}

function actionsAt(node: SyntaxNode, parent: SyntaxNode | undefined): Action[] {
  const unclear = (why: string): Action[] => [{ type: 'unclear', why }];
  const sets = (name: string): Action[] => (OWN_VARIABLE.test(name) ? [] : unclear(`it sets the variable ${name}`));
  switch (node.type) {
    case 'Script':
      return node.errors?.length ? unclear(`it is not valid Bash (${node.errors[0]?.message})`) : [];
    case 'Command': {
      const variables = node.prefix.filter((part) => part.type === 'Assignment').map(wordOf);
      return node.name ? [{ type: 'run', variables, words: [node.name, ...node.args].map(wordOf) }] : [];
    }
    case 'Assignment':
      if (node.index) return unclear('it sets an element of an array');
      return parent?.type === 'Command' && parent.name ? [] : sets(node.name);
    case 'For':
      return sets(node.name.value);
    case 'Redirect':
      return redirection(node);
    case 'CommandExpansion':
    case 'ProcessSubstitution':
      return node.script ? [] : [TOO_DEEP];
    case 'ParameterExpansion':
      if (node.index || node.prefix === '!') return unclear(`${node.text} can run what a variable holds`);
      return node.operation?.operator.endsWith('=') ? sets(node.parameter) : [];
    default:
      return PLAIN.has(node.type) ? [] : unclear(`it has syntax that rules cannot judge (${node.type})`);
  }
}

export function actionsOf(script: string): Action[] {
  const actions: Action[] = [];
  const visit = (node: SyntaxNode, parent: SyntaxNode | undefined, depth: number): void => {
    actions.push(...(depth > MAX_DEPTH ? [TOO_DEEP] : actionsAt(node, parent)));
    if (depth <= MAX_DEPTH) forEachChild(node, (child) => visit(child, node, depth + 1));
  };
  visit(parse(script), undefined, 0);
  return actions;
}
