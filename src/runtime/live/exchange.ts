import type { Overflow } from '../../model/overflow.ts';
import { generate, mustStream } from '../../model/slow.ts';
import type { CallableModel, CallSettings, Generation, Model, SpecMessage, StreamPart } from '../../model/spec.ts';
import { type Listener, readStream } from '../../model/stream.ts';
import type { OutputSource, Withheld } from '../../thread/format.ts';

/** One call to a provider. */
export class Exchange implements Listener {
  readonly model: Model;
  readonly startedAt: number;
  /** Middleware has sent the step's own request already, so this one counts as another. */
  readonly isExtra: boolean;
  generation: Generation = { content: [], finishReason: undefined, usage: undefined, warnings: undefined };
  stopped = false;
  heardAt: number;
  /** Left out when its deltas are shown to nobody. */
  readonly delta: Listener['delta'];
  watcher: Listener['watcher'];
  readonly #now: () => number;
  readonly #controller = new AbortController();
  #reader: ReadableStreamDefaultReader<StreamPart> | undefined;

  constructor(model: Model, now: () => number, delta: Listener['delta'], isExtra: boolean) {
    this.model = model;
    this.isExtra = isExtra;
    this.#now = now;
    this.delta = delta;
    this.startedAt = now();
    this.heardAt = this.startedAt;
  }

  heard(): void {
    this.heardAt = this.#now();
  }

  send(settings: CallSettings, isStreamed: boolean): PromiseLike<Generation> {
    const model = this.model as unknown as CallableModel;
    settings.abortSignal = this.#controller.signal;
    return isStreamed || mustStream(model) ? this.#stream(model, settings) : generate(model, settings);
  }

  async #stream(model: CallableModel, settings: CallSettings): Promise<Generation> {
    this.#reader = (await model.doStream(settings)).stream.getReader();
    if (this.stopped) this.abort();
    else await readStream(this.#reader, this);
    return this.generation;
  }

  abort(): void {
    this.stopped = true;
    this.#controller.abort();
    this.#reader?.cancel().catch(() => {});
  }
}

/** The history as it has been converted so far: each message is handled once, not once for each step. */
export interface Converted {
  readonly messages: SpecMessage[];
  readonly withheld: readonly Withheld[];
  readonly model: Model;
  count: number;
}

/** A reply that made no calls, and so should be the output. */
export interface Candidate {
  readonly source: OutputSource;
  /** What is wrong with its first call to the output tool. */
  readonly problem?: string | undefined;
  readonly nativeText?: string | undefined;
}

/** What a Run keeps from one request to the next. */
export class Requests {
  /** Counts this Run's requests from 0. */
  step = -1;
  attempt = 0;
  startedAt = 0;
  /** The calls to a provider that are under way. Only middleware makes several at once. */
  exchanges: readonly Exchange[] = [];
  /** The model that was asked last. */
  modelId = '';
  /** Which of the agent's models takes the requests. A Run stays with a fallback for as long as that works. */
  modelIndex = 0;
  /** Set from when the current request is refused as too long. It `isNew` until a try has been made smaller. */
  overflow: (Overflow & { readonly isNew: boolean }) | undefined;
  /** Our guess at the tokens of the current request, if anyone asked, and the provider's tokens for one of ours. */
  guessedTokens: number | undefined;
  tokenScale = 1;
  /** The provider has been let call tools that act, in this try. */
  providerMayAct = false;
  converted: Converted | undefined;
  /** The provider's ids of the transcript's calls, which must not repeat. */
  toolCallIds: Set<string> | undefined;
  candidate: Candidate | undefined;
}
