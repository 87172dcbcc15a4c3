import { checkOptions, type Decision, is, type Policy, type PolicyRequest, type ToolContext } from 'runchart';
import { SHELL_ID } from '../tools/shell.ts';
import { hiddenExit } from './links.ts';
import {
  DENIED,
  PRINTERS,
  READERS,
  type Rule,
  restricts,
  roams,
  runsOthers,
  startsWith,
  staysInside,
} from './rules.ts';
import { type Action, actionsOf, type Word } from './script.ts';

export interface ShellReviewerOptions {
  /** Commands that start with exactly these words, such as `'npm test'`. */
  readonly allow?: readonly string[];
  /** Commands with this program and these arguments in any order, such as `'git push'`. They win over `allow`. */
  readonly ask?: readonly string[];
  /** As `ask`, and they win over it. */
  readonly deny?: readonly string[];
  /** For a command that no rule covers, `'ask'` by default. Another reviewer may decide it. */
  readonly otherwise?: Decision | Policy;
  /** Set it to `false` to drop the built-in rules, which allow the likes of `ls` and deny the likes of `sudo`. */
  readonly builtIn?: boolean;
  /** The ids of the tools whose `command` argument is reviewed. By default, `environment/shell`. */
  readonly tools?: readonly string[];
}

interface Rules extends Record<Decision, readonly Rule[]> {
  readonly builtIn: boolean;
}

/** An objection to one action. `'uncovered'` is left to `otherwise`. `'unclear'` is too, but is never allowed. */
interface Finding {
  readonly type: 'deny' | 'ask' | 'unclear' | 'uncovered';
  readonly reason: string;
}

/** A word whose text does not show where it leads: a file that may be opened, or a folder that may be moved to. */
interface Path {
  readonly type: 'file' | 'move';
  readonly word: Word;
}

const MAX_SCRIPT_LENGTH = 100_000;
const MAX_NESTING = 4;

const isRules = is.listOf((rule) =>
  typeof rule === 'string' && /^[^*?'"|;&<>$`]+$/.test(rule) && rule.trim() !== ''
    ? undefined
    : "plain words without wildcards or quotes, such as 'git push'",
);

const SHAPE = {
  allow: isRules,
  ask: isRules,
  deny: isRules,
  otherwise: is.orFunction(is.oneOf('allow', 'ask', 'deny')),
  builtIn: is.boolean,
  tools: is.listOf(is.name),
};

/** On one line and without control characters, because a person reads the reason. */
const quoted = (words: readonly Word[]): string => {
  const text = words.map(({ value }) => value).join(' ');
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
};

const unclear = (why: string): Finding => ({ type: 'unclear', reason: `The command cannot be checked: ${why}.` });

const pathsOf = (type: Path['type'], words: readonly Word[]): Path[] =>
  words.filter(({ kind }) => kind !== 'computed').map((word) => ({ type, word }));

function* judgeRun(rules: Rules, variables: readonly Word[], words: readonly Word[], nesting: number) {
  const [name, ...args] = words as [Word, ...Word[]];
  const all = [...variables, ...words];
  for (const type of ['deny', 'ask'] as const) {
    for (const rule of rules[type]) {
      const match = restricts(rule, words);
      if (match === 'no') continue;
      const reason = `${quoted(all)} ${match === 'yes' ? 'matches' : 'may match'} the ${type} rule '${rule.join(' ')}'.`;
      yield { type: match === 'yes' ? type : 'ask', reason } satisfies Finding;
    }
  }
  const isRunner = runsOthers(words);
  // Any argument of a runner may be a script, as in `bash -c '...'`. Only what rules forbid counts in such a guess.
  for (const { value } of isRunner && nesting < MAX_NESTING ? args : []) {
    if (!/[\s;|&(`'"\\]/.test(value)) continue;
    yield* judge(rules, value, nesting + 1).filter(({ type }) => type === 'deny' || type === 'ask');
  }

  if (name.value === 'cd' || name.value === 'pushd') yield* pathsOf('move', args);

  // Allowing `timeout` alone would allow everything.
  if (rules.allow.some((rule) => startsWith(all, rule) && rule.length > variables.length + Number(isRunner))) return;
  if (name.kind !== 'literal') yield unclear(`the program of ${quoted(all)} is computed`);
  else if (isRunner) yield unclear(`${quoted(all)} can run other commands`);
  else if (variables.length > 0) yield unclear(`${quoted(all)} sets variables for its program`);
  else if (roams(words)) yield unclear(`${quoted(all)} can follow links out of the root`);
  else {
    yield* pathsOf('file', PRINTERS.has(name.value) ? args.filter(({ kind }) => kind === 'glob') : args);
    const reads = READERS.has(name.value) || (name.value === 'cd' && /^[^-]/.test(args[0]?.value ?? ''));
    if (rules.builtIn && reads && args.every(staysInside)) return;
    yield { type: 'uncovered', reason: `No rule allows ${quoted(all)}.` } satisfies Finding;
  }
}

function judgeAction(rules: Rules, action: Action, nesting: number): (Finding | Path)[] {
  if (action.type === 'run') return [...judgeRun(rules, action.variables, action.words, nesting)];
  if (action.type === 'unclear') return [unclear(action.why)];
  const paths = pathsOf('file', [action.file]);
  if (action.type === 'read' && staysInside(action.file)) return paths;
  return [
    ...paths,
    { type: 'uncovered', reason: `The command ${action.type}s ${quoted([action.file])} by redirection.` },
  ];
}

function judge(rules: Rules, script: string, nesting: number): (Finding | Path)[] {
  return actionsOf(script).flatMap((action) => judgeAction(rules, action, nesting));
}

/** Links can be looked for only if the command runs in the root of the Run's environment, as `shell` declares. */
async function judgePaths(paths: readonly Path[], { resources }: PolicyRequest, ctx: ToolContext): Promise<Finding[]> {
  const [first] = paths;
  if (first === undefined) return [];
  const { environment } = ctx.deps;
  if (environment === undefined || !resources.includes(environment.root)) {
    return [{ type: 'uncovered', reason: `It is not known where ${quoted([first.word])} leads for this tool.` }];
  }
  const words = (wanted: Path['type']): Word[] => paths.filter(({ type }) => type === wanted).map(({ word }) => word);
  const exit = await hiddenExit(environment, words('move'), words('file'), ctx.signal);
  // `otherwise` sees only the text too, so it may not allow this.
  return exit ? [{ type: 'unclear', reason: `${quoted([exit.word])} ${exit.why}.` }] : [];
}

/**
 * A `reviewer` that parses each shell command and judges every program and redirection in it. The strictest answer
 * wins. Like any reviewer it can only restrict: its `'allow'` leaves the policy's answer as it is.
 *
 * @example
 * const reviewer = shellReviewer({ allow: ['npm test'], deny: ['curl'] });
 * await agent.run('Run the tests.', { bindings: { environment, policy: () => 'allow', reviewer } });
 */
export function shellReviewer(options: ShellReviewerOptions = {}): Policy {
  checkOptions('invalid_definition', 'shellReviewer()', options, SHAPE);
  const { allow = [], ask = [], deny = [], otherwise = 'ask', builtIn = true, tools = [SHELL_ID] } = options;
  const split = (list: readonly string[]): Rule[] => list.map((rule) => rule.trim().split(/\s+/));
  const rules = { allow: split(allow), ask: split(ask), deny: split([...deny, ...(builtIn ? DENIED : [])]), builtIn };

  return async (request, ctx) => {
    if (!tools.includes(request.toolId)) return 'allow';
    const { command } = request.args;
    if (typeof command !== 'string' || command.length > MAX_SCRIPT_LENGTH) {
      return { decision: 'deny', reason: 'Only a `command` of up to 100,000 characters can be reviewed.' };
    }
    const judged = judge(rules, command, 0);
    const findings = judged.filter((one) => 'reason' in one);
    const first = (wanted: Finding['type']): Finding | undefined => findings.find(({ type }) => type === wanted);
    const denied = first('deny');
    if (denied) return { decision: 'deny', reason: denied.reason };
    const paths = judged.filter((one) => 'word' in one);
    findings.push(...(await judgePaths(paths, request, ctx)));

    const objection = first('ask') ?? first('unclear');
    const open = first('unclear') ?? first('uncovered');
    if (open) {
      const answer = typeof otherwise === 'function' ? await otherwise(request, ctx) : otherwise;
      const verdict = typeof answer === 'string' ? { decision: answer, reason: open.reason } : answer;
      if (verdict.decision !== 'allow' && !(verdict.decision === 'ask' && objection)) return verdict;
    }
    return objection ? { decision: 'ask', reason: objection.reason } : 'allow';
  };
}
