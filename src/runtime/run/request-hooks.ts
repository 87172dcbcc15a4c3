// A request on its way through the `prepareRequest` and `wrapRequest` hooks. What a hook gives is used or refused.
import { asError, callHost, messageOf, RunchartError } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Compacting, ModelReply, ModelRequest, NextRequest } from '../../define/capability.ts';
import { CONFIG_SHAPE, isModel } from '../../define/config.ts';
import { finishOf } from '../../model/finish.ts';
import { appendMessage } from '../../model/prompt.ts';
import { repairHistory } from '../../model/repair.ts';
import type { CallSettings, Generation, Model, SpecMessage } from '../../model/spec.ts';
import { addUsage, NO_USAGE, type Usage } from '../../thread/format.ts';
import { textOf } from '../../thread/messages.ts';
import { contextOf } from '../live/context.ts';
import { type LiveRun, rootOf } from '../live/live.ts';
import { checkAllowance } from './allowance.ts';
import { compact, historyForHooks, modelOf, RequestLoad } from './load.ts';
import { checkPriced } from './pricing.ts';
import type { Reply } from './reply.ts';
import { announceRequest, callSettings, closeExchanges, exchange } from './send.ts';
import type { Stage } from './stages.ts';

/** A hook's own mistake, as opposed to a provider's failure that passed through it. `cause` is the Run's error. */
export class HookFailed extends Error {}

const REQUEST_SHAPE: Shape = {
  model: isModel,
  purpose: is.string,
  instructions: is.string,
  messages: is.list,
  tools: is.list,
  deferred: is.list,
  settings: CONFIG_SHAPE.modelSettings as Shape,
};

const PART_TYPES = [
  'text',
  'reasoning',
  'file',
  'reasoning-file',
  'custom',
  'tool-call',
  'tool-result',
  'tool-approval-request',
  'source',
];

function checkReply(name: string, reply: unknown): asserts reply is ModelReply {
  const isPart = (part: unknown): boolean =>
    isObject(part) &&
    PART_TYPES.includes(part.type as string) &&
    (!/^(text|reasoning)$/.test(part.type as string) || typeof part.text === 'string');
  if (isObject(reply) && Array.isArray(reply.content) && reply.content.every(isPart)) return;
  throw new RunchartError(
    'callback_failed',
    `${name} must return a reply: what next() gave, or { content } with parts of that form.`,
  );
}

function requestOf(run: LiveRun): ModelRequest {
  const { instructions, catalog } = run.workspace.bound;
  return {
    model: modelOf(run),
    instructions,
    messages: historyForHooks(run),
    tools: [...catalog.declarations],
    deferred: [...catalog.deferred],
    settings: structuredClone(run.setup.blueprint.config.modelSettings ?? {}),
  };
}

async function prepared(run: LiveRun, request: ModelRequest): Promise<ModelRequest> {
  const { bound } = run.workspace;
  for (const capability of bound.capabilities) {
    if (!capability.prepareRequest) continue;
    const name = `prepareRequest() of capability '${capability.id}'`;
    const changes = await callHost(name, () => capability.prepareRequest?.(request, contextOf(run, capability)));
    if (changes !== undefined) checkOptions('callback_failed', `${name}: its result`, changes, REQUEST_SHAPE);
    Object.assign(request, changes);
  }
  return request;
}

function settingsFor(run: LiveRun, request: ModelRequest, model: Model): CallSettings {
  try {
    checkOptions('callback_failed', 'request', request, REQUEST_SHAPE, ['model', 'messages', 'tools']);
    const prompt: SpecMessage[] = [];
    for (const message of repairHistory(request.messages)) appendMessage(prompt, message, model, request.tools);
    const settings = callSettings(run, prompt, request.instructions, request.tools, request.settings);
    if (request.purpose !== undefined) delete settings.responseFormat;
    return settings;
  } catch (cause) {
    const message = `The request that prepareRequest() or wrapRequest() gave is not usable: ${messageOf(cause)}`;
    throw new RunchartError('callback_failed', message, { cause });
  }
}

interface Sent {
  readonly request: ModelRequest;
  readonly model: Model;
  generation?: Generation;
  usage?: Usage;
}

/** One try of a request through the hooks, which may ask a provider once, several times or not at all. */
class Passage {
  readonly #run: LiveRun;
  readonly #stages: readonly Stage[];
  readonly #scope: LiveRun['link']['scope'];
  /** What providers have thrown. If a hook passes one on, the request has failed and may be tried again. */
  readonly #failures = new Set<unknown>();
  #sent = 0;
  #usage = NO_USAGE;
  #last: Sent | undefined;
  /** The text that readers have been shown since the last `request` event; `undefined` before there was one. */
  #shown: string | undefined;

  constructor(run: LiveRun, stages: readonly Stage[]) {
    this.#stages = stages;
    this.#run = run;
    this.#scope = run.link.scope;
  }

  /** Begins what readers see of a reply, after telling them to drop what they have seen of another. */
  #show(model: Model): void {
    const { reporter, requests } = this.#run;
    if (this.#shown !== undefined) {
      const error = new RunchartError(
        'provider_error',
        'A wrapRequest() hook has put another reply in the place of this one.',
      );
      reporter.emit?.({ type: 'retry', attempt: requests.attempt, delayMs: 0, error });
    }
    this.#shown = '';
    announceRequest(this.#run, model);
  }

  readonly #delta = (type: 'text-delta' | 'reasoning-delta', text: string): void => {
    if (type === 'text-delta') this.#shown += text;
    this.#run.reporter.emit?.({ type, text });
  };

  #send(request: ModelRequest, isQuiet: boolean): Promise<ModelReply> {
    const run = this.#run;
    const isExtra = this.#sent++ > 0 || run.setup.onlyCompacts === true;
    if (this.#scope.isOver) throw new RunchartError('cancelled', 'The request is no longer wanted.');
    if (isExtra && !run.setup.onlyCompacts) checkAllowance(run, ['requests', 'tokens', 'cost']);
    const model = run.setup.world.model(request?.model, run, request?.purpose);
    const settings = settingsFor(run, request, model);
    checkPriced(run, request.model);
    const last: Sent = { request, model };
    if (request.purpose === undefined) this.#last = last;
    if (!isQuiet) this.#show(model);
    return new Promise<Generation>((resolve, reject) => {
      const answered = (generation: Generation, usage: typeof NO_USAGE): void => {
        this.#usage = addUsage(this.#usage, usage);
        last.usage = usage;
        resolve(generation);
      };
      exchange(run, model, settings, { isExtra, delta: isQuiet ? undefined : this.#delta }, answered, reject);
    })
      .then((generation) => {
        finishOf(generation, model);
        last.generation = generation;
        return generation;
      })
      .catch((thrown) => {
        this.#failures.add(thrown);
        throw thrown;
      });
  }

  async #through(at: number, request: ModelRequest, isQuiet: boolean): Promise<ModelReply> {
    const run = this.#run;
    const capability = this.#stages[at];
    if (capability === undefined) return this.#send(request, isQuiet);
    if (capability === 'prepare') return this.#through(at + 1, await prepared(run, request), isQuiet);
    if (capability === 'halt') return request.purpose ? this.#through(at + 1, request, isQuiet) : { content: [] };
    const name = `wrapRequest() of capability '${capability.id}'`;
    const next: NextRequest = async (changed, options = {}) => {
      checkOptions('callback_failed', `${name}: the options of next()`, options, { quiet: is.boolean });
      return this.#through(at + 1, changed, isQuiet || options.quiet === true || changed?.purpose !== undefined);
    };
    let reply: unknown;
    try {
      const own = { load: new RequestLoad(run), compact: (change: Compacting) => compact(run, this.#scope, change) };
      reply = await capability.wrapRequest?.(request, next, Object.assign(contextOf(run, capability), own));
    } catch (thrown) {
      throw this.#failures.has(thrown) ? thrown : asError(thrown, 'callback_failed', `${name} threw`);
    }
    checkReply(name, reply);
    return reply;
  }

  async reply(): Promise<Reply> {
    const run = this.#run;
    let [request, given]: [ModelRequest?, ModelReply?] = [];
    try {
      request = requestOf(run);
      given = await this.#through(0, request, false);
    } catch (thrown) {
      throw this.#failures.has(thrown) ? thrown : new HookFailed('A hook failed.', { cause: thrown });
    }
    if (this.#scope.isOver) throw new HookFailed('The request is no longer wanted.');
    closeExchanges(run);
    const { model = request.model, generation: real, request: sent = request } = this.#last ?? {};
    // A hook that rebuilds a reply without its finish reason must not make one that was cut off look whole.
    const finishReason = given.finishReason ?? real?.finishReason ?? { unified: 'stop' };
    const generation = { usage: undefined, warnings: undefined, ...given, finishReason };
    const finish = finishOf({ finishReason }, model);
    const text = rootOf(run).setup.mode === 'run' ? '' : textOf(generation.content);
    if (this.#shown !== text) {
      if (this.#shown !== '') this.#show(model);
      if (text) this.#delta('text-delta', text);
    }
    return {
      generation,
      finish,
      usage: this.#usage,
      inputTokens: this.#last?.usage?.inputTokens,
      offered: new Set(sent.tools.concat(sent.deferred ?? []).map(({ name }) => name)),
    };
  }
}

export const sendThroughHooks = (run: LiveRun, stages: readonly Stage[]): Promise<Reply> =>
  new Passage(run, stages).reply();
