// How full the next request is, and the door through which a hook makes it smaller.
import { callHost, RunchartError } from '../../base/errors.ts';
import { copyPlain, deepFreeze } from '../../base/json.ts';
import { checkOptions, is } from '../../base/options.ts';
import type { Compacting, Load } from '../../define/capability.ts';
import type { Model } from '../../model/spec.ts';
import { sum, tokensIn, tokensInText, tokensInTool } from '../../model/tokens.ts';
import { sendableAt } from '../../model/withheld.ts';
import { headOf, sentHistory } from '../../thread/compacted.ts';
import type { Compaction } from '../../thread/format.ts';
import type { Message } from '../../thread/messages.ts';
import { hasOpenStep } from '../../thread/thread.ts';
import { contextOf } from '../live/context.ts';
import type { LiveRun } from '../live/live.ts';
import { carried } from './carry.ts';

/** With less room than this, a Thread sheds what is no longer sent. It is more than one step can add. */
const ROOM_WANTED = 20 * 1024 * 1024;
/** A message, its list of parts, a part, and a part's own input, output or options. Below that, it is frozen. */
const HOOK_DEPTH = 4;

export const modelOf = ({ setup, requests }: LiveRun): Model => setup.blueprint.models[requests.modelIndex] as Model;

function historyOf(run: LiveRun): Message[] {
  const [{ transcript }, model] = [run.workspace, modelOf(run)];
  return sentHistory(transcript, (index) => sendableAt(transcript, index, model));
}

/** Hooks get copies of the messages, so that what they change in place never reaches the Thread. */
export const historyForHooks = (run: LiveRun): Message[] =>
  historyOf(run).map((message) => copyPlain(deepFreeze(message), false, HOOK_DEPTH));

function guessTokens(run: LiveRun): number {
  const { instructions, catalog } = run.workspace.bound;
  return tokensInText(instructions) + sum(catalog.declarations, tokensInTool) + sum(historyOf(run), tokensIn);
}

export class RequestLoad implements Load {
  readonly model: Model;
  readonly urge: Load['urge'];
  readonly namedWindow: number | undefined;
  readonly isNearlyFull: boolean;
  readonly #run: LiveRun;

  constructor(run: LiveRun) {
    const { requests, setup, workspace } = run;
    this.#run = run;
    this.model = setup.world.model(modelOf(run), run);
    this.urge = setup.onlyCompacts ? 'asked' : requests.overflow?.isNew ? 'refused' : undefined;
    this.namedWindow = requests.overflow?.window;
    this.isNearlyFull = !workspace.thread.size.hasRoom(ROOM_WANTED);
  }

  get attempt(): number {
    return this.#run.requests.attempt;
  }

  get scale(): number {
    return this.#run.requests.tokenScale;
  }

  get stateBytes(): number {
    return this.#run.workspace.thread.size.atMost;
  }

  get hasHead(): boolean {
    const { compaction, messages } = this.#run.workspace.transcript;
    return compaction !== undefined && headOf(compaction, (index) => messages[index] as Message) !== undefined;
  }

  /** What is learnt is the provider's tokens for one of ours, so that a count from before a compaction sets off no other. */
  get tokens(): number {
    const { requests } = this.#run;
    requests.guessedTokens = guessTokens(this.#run);
    return Math.ceil(requests.guessedTokens * requests.tokenScale);
  }
}

export function shedIfNearlyFull({ workspace }: LiveRun): void {
  const { compaction } = workspace.transcript;
  if (compaction && !compaction.isShed && !workspace.thread.size.hasRoom(ROOM_WANTED))
    workspace.record({ type: 'shed' });
}

async function carryTexts(run: LiveRun): Promise<string[]> {
  const texts: string[] = [];
  for (const capability of run.workspace.bound.capabilities) {
    const name = `carry() of capability '${capability.id}'`;
    const text = await callHost(name, () => capability.carry?.(contextOf(run, capability)));
    checkOptions('callback_failed', name, { text }, { text: is.string });
    if (text) texts.push(text);
  }
  return texts;
}

const COUNT = is.wholeNumber(0);
const COMPACTING_SHAPE = { clear: COUNT, replace: COUNT, summary: is.string, budget: COUNT };

/** Records a compaction, and gives the history that requests hold from then on. */
export async function compact(
  run: LiveRun,
  scope: { readonly isOver: boolean },
  change: Compacting,
): Promise<Message[]> {
  checkOptions('callback_failed', 'ctx.compact()', change, COMPACTING_SHAPE);
  const texts = await carryTexts(run);
  if (scope.isOver) throw new RunchartError('cancelled', 'The request is no longer wanted.');
  const { thread, transcript } = run.workspace;
  const { messages, compaction: before = { from: 0, cleared: 0, summary: '' } } = transcript;
  const load = new RequestLoad(run);
  const tokensBefore = load.tokens;
  const numberOf = (count = 0): number => before.from + Math.max(0, count - Number(load.hasHead));

  // An open step stays whole, and so does any other: history never begins with results.
  let from = Math.min(numberOf(change.replace), messages.length - Number(hasOpenStep(transcript)));
  while (from > before.from && messages[from]?.role === 'tool') from--;
  const cleared = Math.min(Math.max(numberOf(change.clear), before.cleared, from), messages.length);
  const kept = { from, cleared, summary: (change.summary ?? before.summary).toWellFormed() };
  const compaction: Compaction = { ...kept, ...carried(thread, transcript, kept, change.budget ?? 8000, texts) };
  run.workspace.record({ type: 'compacted', compaction });
  if (run.requests.overflow) run.requests.overflow = { ...run.requests.overflow, isNew: false };
  shedIfNearlyFull(run);
  const tokensAfter = load.tokens;
  run.reporter.emit?.({ type: 'compacted', replaced: from, cleared, tokensBefore, tokensAfter });
  return historyForHooks(run);
}
