import { settle } from '../../base/awaitable.ts';
import { asError, isA, ModelRetry, messageOf } from '../../base/errors.ts';
import { copyJson, isObject } from '../../base/json.ts';
import { OUTPUT_TOOL } from '../../define/output.ts';
import { describeIssues } from '../../define/schema.ts';
import type { BoundedResult } from '../../thread/format.ts';
import { isLocalCall, type ToolCallPart, textOf, textPart } from '../../thread/messages.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import { resultPart } from '../../thread/step.ts';
import { contextOf } from '../live/context.ts';
import type { LiveRun } from './live-run.ts';

/** A reply that made no calls, and so should be the output. */
export interface Candidate {
  /** Its index in history, or -1 if it was empty. */
  readonly message: number;
  readonly problem?: string | undefined;
  readonly nativeText?: string | undefined;
}

const UNCHECKED = textResult('error-text', 'This output was not checked, because the Run stopped. Give it again.');
const ACCEPTED = textResult('text', 'The output was accepted.');
const IGNORED = textResult('error-text', 'Only the first output of a reply counts.');

const contentOf = (run: LiveRun, message: number) => run.transcript.messages[message]?.content ?? [];
const outputCalls = (run: LiveRun, message: number): ToolCallPart[] => [...contentOf(run, message)].filter(isLocalCall);

/** Gives the output tool's calls their results, and says whether there are any. */
function answerOutputCalls(run: LiveRun, message: number, result: BoundedResult): boolean {
  const content = outputCalls(run, message).map((call, index) => resultPart(call, index === 0 ? result : IGNORED));
  if (content.length > 0) run.transcript.setMessage(message + 1, { role: 'tool', content });
  return content.length > 0;
}

/** Keeps a reply for `validateOutput`. Its output calls get a result at once, in case the Run stops before then. */
export function proposeOutput(
  run: LiveRun,
  message: number,
  problem: string | undefined,
  nativeText: string | undefined,
): boolean {
  run.candidate = { message, problem, nativeText };
  return run.blueprint.outputTool !== undefined && answerOutputCalls(run, message, UNCHECKED);
}

function parseText(text: string, asked: 'tool' | 'native'): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new ModelRetry(
      asked === 'tool'
        ? `the answer must be given by calling the tool ${OUTPUT_TOOL}`
        : `it is not valid JSON (${messageOf(error)})`,
    );
  }
}

async function checked(run: LiveRun, { message, problem, nativeText }: Candidate): Promise<unknown> {
  const { output: spec, config } = run.blueprint;
  let output: unknown = run.text;
  if (spec) {
    if (problem) throw new ModelRetry(problem);
    const [call] = outputCalls(run, message);
    const given = call ? copyJson(call.input) : parseText(nativeText ?? run.text, spec.tool ? 'tool' : 'native');
    const result = await spec.validate(spec.wrapped && isObject(given) ? given.value : given);
    if (result.issues) throw new ModelRetry(describeIssues(result.issues));
    output = result.value;
  }
  const changed = await config.validateOutput?.(output, contextOf(run));
  return changed === undefined ? output : changed;
}

export function validateOutput(run: LiveRun): void {
  const { transcript, blueprint } = run;
  const candidate = run.candidate ?? { message: transcript.outputAt ?? -1 };
  if (run.candidate === undefined) run.text = textOf(contentOf(run, candidate.message));

  function valid(output: unknown): void {
    if (run.ending) return;
    if (blueprint.outputTool) answerOutputCalls(run, candidate.message, ACCEPTED);
    const hasPrompt = transcript.inbox.length > 0;
    if (!hasPrompt) transcript.updateHead({ outputAt: candidate.message });
    run.output = output;
    run.report({ type: 'output.valid', hasPrompt });
  }

  function invalid(error: unknown): void {
    if (run.ending) return;
    if (!isA(error, ModelRetry)) {
      run.fault(asError(error, 'callback_failed', "The output's validation threw"));
      return;
    }
    const result = cut(
      textResult('error-text', `The output was not accepted: ${error.message}\nCorrect it and answer again.`),
      run.limits.resultBytes,
    );
    if (!answerOutputCalls(run, candidate.message, result)) transcript.post([textPart(outputText(result.output))]);
    const turn = { ...transcript.turn, failingOutputs: transcript.turn.failingOutputs + 1 };
    transcript.updateHead({ turn, outputAt: undefined });
    run.emit?.({ type: 'output-rejected', message: error.message });
    run.lastFailure = asError(error, 'output_retries_exhausted', 'The last output');
    run.report({ type: 'output.invalid' });
  }

  if (blueprint.output || blueprint.config.validateOutput) settle(() => checked(run, candidate), valid, invalid);
  else valid(run.text);
}
