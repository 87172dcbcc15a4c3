import { settle } from '../../base/awaitable.ts';
import { asError, callHost, messageOf, RunchartError } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import type { ModelRequest } from '../../define/capability.ts';
import { isTransient, refusedContent, retryAfterMs, statusOf, UnfinishedReply } from '../../model/failure.ts';
import { appendMessage } from '../../model/prompt.ts';
import { repairHistory } from '../../model/repair.ts';
import { finishOf } from '../../model/reply.ts';
import type {
  CallableModel,
  CallSettings,
  Generation,
  Model,
  ModelSettings,
  SpecMessage,
  StreamPart,
  ToolDeclaration,
} from '../../model/spec.ts';
import { type Listener, readStream } from '../../model/stream.ts';
import { NO_USAGE } from '../../thread/format.ts';
import type { Message } from '../../thread/messages.ts';
import { unansweredApproval, withdrawFiles } from '../../thread/withdraw.ts';
import { contextOf, historyOf } from '../live/context.ts';
import { bind, changesEachStep, refresh } from './bind.ts';
import type { LiveRun } from './live-run.ts';
import { around } from './plugins.ts';
import { countTokens, takeReply } from './reply.ts';

/** The history as it has been converted so far: each message is handled once, not once for each step. */
export interface Converted {
  readonly messages: SpecMessage[];
  count: number;
}

/** One try of a request. */
export class Attempt implements Listener {
  readonly #run: LiveRun;
  readonly controller = new AbortController();
  generation: Generation = { content: [], finishReason: undefined, usage: undefined, warnings: undefined };
  stopped = false;
  heardAt: number;
  reader: ReadableStreamDefaultReader<StreamPart> | undefined;
  /** Set when a hook chose the tools for this request. */
  offered: ReadonlySet<string> | undefined;

  constructor(run: LiveRun) {
    this.#run = run;
    this.heardAt = run.world.clock.now();
  }

  heard(): void {
    this.heardAt = this.#run.world.clock.now();
  }

  delta(type: 'text-delta' | 'reasoning-delta', text: string): void {
    this.#run.emit?.({ type, text });
  }

  abort(): void {
    this.stopped = true;
    this.controller.abort();
    this.reader?.cancel().catch(() => {});
  }
}

const ONE_REQUEST = { ...NO_USAGE, requests: 1 };

function callSettings(
  run: LiveRun,
  prompt: SpecMessage[],
  instructions: string,
  tools: readonly ToolDeclaration[],
  settings?: ModelSettings,
) {
  const toolChoice = settings?.toolChoice ?? 'auto';
  const hasTools = tools.length > 0;
  const options: CallSettings = {
    prompt: instructions ? [{ role: 'system', content: instructions } as SpecMessage].concat(prompt) : prompt.slice(),
    tools: hasTools ? tools : undefined,
    toolChoice: undefined,
    responseFormat: run.blueprint.output?.responseFormat,
    abortSignal: run.attempt?.controller.signal,
  };
  if (settings) Object.assign(options, settings);
  options.toolChoice = !hasTools ? undefined : typeof toolChoice === 'string' ? { type: toolChoice } : toolChoice;
  return options;
}

function plainSettings(run: LiveRun, model: Model): CallSettings {
  run.converted ??= { messages: [], count: 0 };
  const cache = run.converted;
  const { messages } = run.transcript;
  for (; cache.count < messages.length; cache.count++)
    appendMessage(cache.messages, messages[cache.count] as Message, model, run.bound.catalog.declarations);
  return callSettings(
    run,
    cache.messages,
    run.bound.instructions,
    run.bound.catalog.declarations,
    run.blueprint.config.modelSettings,
  );
}

/** A message, its list of parts, a part, and a part's own input, output or options. Below that, it is frozen. */
const HOOK_DEPTH = 4;

/** Hooks get copies of the messages, so that what they change in place never reaches the Thread. */
async function hookedSettings(run: LiveRun, attempt: Attempt, model: Model): Promise<CallSettings> {
  if (run.step > 0 || run.ended.length > 0) run.bound = await refresh(run);
  const { capabilities, instructions, catalog } = run.bound;
  if (!capabilities.some(({ prepareRequest }) => prepareRequest)) return plainSettings(run, model);

  const messages = historyOf(run).map((message) => copyPlain(message, false, HOOK_DEPTH));
  const settings = structuredClone(run.blueprint.config.modelSettings ?? {});
  const request: ModelRequest = { instructions, messages, tools: [...catalog.declarations], settings };
  for (const capability of capabilities) {
    const name = `prepareRequest() of capability '${capability.id}'`;
    Object.assign(
      request,
      await callHost(name, () => capability.prepareRequest?.(request, contextOf(run, capability))),
    );
  }
  return callHost('The request that prepareRequest() gave is not usable; reading it', () => {
    const prompt: SpecMessage[] = [];
    for (const message of repairHistory(request.messages)) appendMessage(prompt, message, model, request.tools);
    attempt.offered = new Set(request.tools.map(({ name }) => name));
    return callSettings(run, prompt, request.instructions, request.tools, request.settings);
  });
}

async function stream(attempt: Attempt, model: CallableModel, settings: CallSettings): Promise<Generation> {
  attempt.reader = (await model.doStream(settings)).stream.getReader();
  if (attempt.stopped) attempt.abort();
  else await readStream(attempt.reader, attempt);
  return attempt.generation;
}

function failed(run: LiveRun, attempt: Attempt, thrown: unknown): void {
  if (attempt.stopped) return;
  attempt.abort();
  run.attempt = undefined;
  countTokens(run, attempt.generation);
  const transient = isTransient(thrown);
  const { modelId } = run.world.model(run);
  const error =
    !transient && refusedContent(thrown) && withdrawFiles(run.transcript)
      ? new RunchartError(
          'unsupported_input',
          `The model '${modelId}' refused a request with new files, so they were replaced by a note and the Thread can go on: ${messageOf(thrown)}`,
          { cause: thrown },
        )
      : asError(
          thrown,
          'provider_error',
          `The request to model '${modelId}' failed${run.tries > 1 ? ` ${run.tries} times` : ''}`,
        );
  run.lastFailure = error;
  run.report({
    type: 'request.failed',
    error,
    transient,
    // A 429 turns the whole request away.
    mayHaveActed: statusOf(thrown) !== 429 && unansweredApproval(run.transcript) >= 0,
    tries: run.tries,
    retryAfterMs: retryAfterMs(thrown, run.world.clock.now()),
  });
}

function send(run: LiveRun, attempt: Attempt, model: Model, settings: CallSettings, slow?: () => void): void {
  const streamed = run.root.mode !== 'run';
  const callable = model as unknown as CallableModel;
  const replied = (generation: Generation): void => {
    if (attempt.stopped) return;
    try {
      attempt.generation = generation;
      takeReply(run, generation, finishOf(generation, streamed), attempt.offered);
    } catch (error) {
      failed(run, attempt, error);
    }
  };
  const work = () => (streamed ? stream(attempt, callable, settings) : callable.doGenerate(settings));
  // Even reading what a provider threw may throw.
  const threw = (error: unknown): void =>
    settle(
      () => failed(run, attempt, error),
      () => {},
      (cause) => run.fault(cause),
    );
  around(run, undefined, () => settle(work, replied, threw, slow));
}

export function request(run: LiveRun): void {
  const model = run.world.model(run);
  if (run.tries++ === 0) {
    run.step++;
    run.count(ONE_REQUEST);
  }
  run.transcript.deliverInbox();
  const attempt = new Attempt(run);
  run.attempt = attempt;
  run.emit?.({ type: 'request', step: run.step, attempt: run.tries, provider: model.provider, model: model.modelId });
  const slow = (): void => {
    if (!attempt.stopped) run.report({ type: 'slow' });
  };
  if (!changesEachStep(run.bound) && !run.bound.capabilities.some(({ prepareRequest }) => prepareRequest)) {
    send(run, attempt, model, plainSettings(run, model), slow);
    return;
  }
  slow();
  hookedSettings(run, attempt, model).then(
    (settings) => attempt.stopped || send(run, attempt, model, settings),
    (error) => attempt.stopped || run.fault(error),
  );
}

export function checkSilence(run: LiveRun, limitMs: number): void {
  const { attempt } = run;
  if (attempt === undefined) return;
  const silentMs = run.world.clock.now() - attempt.heardAt;
  if (silentMs < limitMs) run.report({ type: 'request.alive', silentMs });
  else failed(run, attempt, new UnfinishedReply(`it was silent for the limit of ${limitMs / 60_000} minutes`));
}

export function announceRetry(run: LiveRun, delayMs: number): void {
  run.emit?.({ type: 'retry', attempt: run.tries + 1, delayMs, error: run.lastFailure as RunchartError });
}

export function rebind(run: LiveRun): void {
  settle(
    () => bind(run),
    (bound) => {
      run.bound = bound;
      run.report({ type: 'rebound' });
    },
    (error) => run.fault(error),
  );
}
