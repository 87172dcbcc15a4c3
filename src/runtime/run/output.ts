import { asError, isA, ModelRetry, messageOf, RunchartError } from '../../base/errors.ts';
import { copyPlain, isObject } from '../../base/json.ts';
import { OUTPUT_TOOL } from '../../define/output.ts';
import { describeIssues } from '../../define/validation.ts';
import { inexactNumberIn } from '../../model/numbers.ts';
import type { TranscriptFact } from '../../thread/facts.ts';
import type { OutputSource } from '../../thread/format.ts';
import { isLocalCall, type ToolCallPart, type ToolOutput, textOf } from '../../thread/messages.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import type { Transcript } from '../../thread/thread.ts';
import { contextOf } from '../live/context.ts';
import type { Candidate } from '../live/exchange.ts';
import type { LiveRun } from '../live/live.ts';

const UNCHECKED = textResult(
  'error-text',
  'This output was not checked, because the Run stopped. Give it again.',
).output;
const ACCEPTED = textResult('text', 'The output was accepted.').output;
const IGNORED = textResult('error-text', 'Only the first output of a reply counts.').output;

const contentOf = ({ messages }: Transcript, source: OutputSource) =>
  ('message' in source && messages[source.message]?.content) || [];

const outputCalls = ({ workspace, setup }: LiveRun, source: OutputSource): ToolCallPart[] =>
  setup.blueprint.outputTool ? [...contentOf(workspace.transcript, source)].filter(isLocalCall) : [];

type Verdict = Extract<TranscriptFact, { type: 'output' }>['verdict'];

/** Records a verdict, which is also the result of the output tool's calls. It says whether there are any. */
function judge(run: LiveRun, source: OutputSource, verdict: Verdict, first: ToolOutput): boolean {
  const results = outputCalls(run, source).map(({ toolCallId, toolName }, index) => ({
    type: 'tool-result' as const,
    toolCallId,
    toolName,
    output: index === 0 ? first : IGNORED,
  }));
  if (results.length > 0) run.workspace.record({ type: 'output', verdict, source, results });
  else if (verdict !== 'unchecked') run.workspace.record({ type: 'output', verdict, source });
  return results.length > 0;
}

/** Keeps a reply for `validateOutput`. Its output calls get a result at once, in case the Run stops before then. */
export function proposeOutput(run: LiveRun, candidate: Candidate): boolean {
  run.requests.candidate = candidate;
  return judge(run, candidate.source, 'unchecked', UNCHECKED);
}

function parseText(text: string, asked: 'tool' | 'native'): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new ModelRetry(
      asked === 'tool'
        ? `the answer must be given by calling the tool ${OUTPUT_TOOL}`
        : `it is not valid JSON (${messageOf(error)})`,
    );
  }
  const problem = inexactNumberIn(text);
  if (problem) throw new ModelRetry(problem);
  return value;
}

/** The model cannot correct what a tool finished with, so a value of the wrong shape is the host's mistake. */
async function fromTool({ setup }: LiveRun, value: unknown): Promise<unknown> {
  const result = (await setup.blueprint.output?.validate(value)) ?? {
    value,
    issues:
      typeof value === 'string'
        ? undefined
        : [{ message: 'it must be a string, since the agent has no `output` schema' }],
  };
  if (!result.issues) return result.value;
  throw new RunchartError(
    'callback_failed',
    `A tool gave ctx.finish() an output that is not valid: ${describeIssues(result.issues)}.`,
  );
}

async function fromModel(run: LiveRun, { source, problem, nativeText }: Candidate): Promise<unknown> {
  const spec = run.setup.blueprint.output;
  if (spec === undefined) return run.tally.text;
  if (problem) throw new ModelRetry(problem);
  const [call] = outputCalls(run, source);
  const given = call
    ? copyPlain(call.input, false)
    : parseText(nativeText ?? run.tally.text, spec.tool ? 'tool' : 'native');
  const result = await spec.validate(spec.wrapped && isObject(given) ? given.value : given);
  if (result.issues) throw new ModelRetry(describeIssues(result.issues));
  return result.value;
}

async function checked(run: LiveRun, candidate: Candidate): Promise<unknown> {
  const { source } = candidate;
  const output = await ('value' in source ? fromTool(run, copyPlain(source.value, false)) : fromModel(run, candidate));
  const changed = await run.setup.blueprint.config.validateOutput?.(output, contextOf(run));
  return changed === undefined ? output : changed;
}

/** Any news makes the model reply again, but only a person's words override a tool that has ended the turn. */
function hasNews({ inbox, marks }: Transcript, source: OutputSource): boolean {
  if ('message' in source || inbox.length === 0) return inbox.length > 0;
  return inbox.length > marks.filter(({ message, promptId }) => message === undefined && promptId === undefined).length;
}

export function validateOutput(run: LiveRun): void {
  const { workspace, setup, requests, tally } = run;
  const { transcript } = workspace;
  const scope = run.link.beginScope();
  if (transcript.output) {
    requests.candidate = { source: transcript.output };
    if ('message' in transcript.output) tally.text = textOf(contentOf(transcript, transcript.output));
  }
  const candidate = requests.candidate as Candidate;
  const { source } = candidate;

  function valid(output: unknown): void {
    tally.output = output;
    scope.report({ type: 'output.valid', hasNews: hasNews(transcript, source) });
  }

  function invalid(error: unknown): void {
    if (!isA(error, ModelRetry)) {
      // Or resuming would only fail in the same way again.
      if ('value' in source) judge(run, source, 'rejected', UNCHECKED);
      throw asError(error, 'callback_failed', "The output's validation threw");
    }
    const { output } = cut(
      textResult('error-text', `The output was not accepted: ${error.message}\nCorrect it and answer again.`),
      setup.limits.resultBytes,
    );
    if (!judge(run, source, 'rejected', output)) workspace.record({ type: 'note', text: outputText(output) });
    run.reporter.emit?.({ type: 'output-rejected', message: error.message });
    tally.lastFailure = asError(error, 'output_retries_exhausted', 'The last output');
    scope.report({ type: 'output.invalid' });
  }

  const { output, config } = setup.blueprint;
  if (output || config.validateOutput || 'value' in source) scope.run(() => checked(run, candidate), valid, invalid);
  else valid(tally.text);
}

export function acceptOutput(run: LiveRun, isFinal: boolean): void {
  judge(run, (run.requests.candidate as Candidate).source, isFinal ? 'final' : 'accepted', ACCEPTED);
}
