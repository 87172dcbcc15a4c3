import { isA, RunchartError } from '../../base/errors.ts';
import { UnfinishedReply } from '../../model/failure.ts';
import { finishOf } from '../../model/finish.ts';
import { appendMessage } from '../../model/prompt.ts';
import type { CallSettings } from '../../model/spec.ts';
import { sendableAt, withholdsFiles } from '../../model/withheld.ts';
import { forgetEarly } from '../call/early.ts';
import type { LiveRun } from '../live/live.ts';
import { checkAllowance } from './allowance.ts';
import { changesEachStep, computeBound, refresh } from './bind.ts';
import { inheritFromLastRun } from './inherit.ts';
import { modelOf, shedIfNearlyFull } from './load.ts';
import { type Reply, takeReply } from './reply.ts';
import { failed, failsForItsWindow } from './request-failed.ts';
import { HookFailed, sendThroughHooks } from './request-hooks.ts';
import { callSettings, exchange } from './send.ts';
import { stagesFor } from './stages.ts';

function plainSettings(run: LiveRun): CallSettings {
  const { requests, workspace, setup } = run;
  const { transcript, bound } = workspace;
  const { config } = setup.blueprint;
  const own = modelOf(run);
  const model = setup.world.model(own, run);
  if (requests.converted === undefined) inheritFromLastRun(run);
  if (requests.converted?.withheld !== transcript.withheld || requests.converted.model !== own)
    requests.converted = { messages: [], count: 0, withheld: transcript.withheld, model: own };
  const cache = requests.converted;
  const { declarations } = bound.catalog;
  for (; cache.count < transcript.messages.length; cache.count++)
    appendMessage(cache.messages, sendableAt(transcript, cache.count, own), model, declarations);
  return callSettings(run, cache.messages, bound.instructions, declarations, config.modelSettings);
}

/** A tokenizer takes at most a few times what we guess. A count outside that is of something else. */
const MOST_SCALE = 3;

function replied(run: LiveRun, reply: Reply): void {
  const { requests } = run;
  const reported = reply.inputTokens ?? reply.usage.inputTokens;
  if (requests.guessedTokens)
    requests.tokenScale = Math.min(MOST_SCALE, Math.max(1, reported / requests.guessedTokens));
  if (!failsForItsWindow(run, reply)) takeReply(run, reply);
}

function sendPlainly(run: LiveRun): void {
  const { scope } = run.link;
  const model = run.setup.world.model(modelOf(run), run);
  const refused = (thrown: unknown): void => scope.within((error) => failed(run, error), thrown);
  exchange(
    run,
    model,
    plainSettings(run),
    false,
    (generation, usage) => {
      try {
        replied(run, { generation, finish: finishOf(generation, model), usage });
      } catch (error) {
        refused(error);
      }
    },
    refused,
  );
}

function send(run: LiveRun): void {
  if (run.requests.attempt > 1) checkAllowance(run, ['tokens', 'cost']);
  const stages = stagesFor(run);
  if (stages === undefined) sendPlainly(run);
  else {
    run.link.scope.run(
      () => sendThroughHooks(run, stages),
      (reply) => replied(run, reply),
      (thrown) => {
        const error = thrown instanceof HookFailed ? thrown.cause : thrown;
        // That compaction cannot help this model is a failure of the request, which another model may yet take.
        const isOfRequest = error === thrown || (isA(error, RunchartError) && error.code === 'context_overflow');
        return isOfRequest ? failed(run, error) : run.link.fault(error);
      },
    );
  }
}

export function request(run: LiveRun, attempt: number): void {
  const { requests, workspace } = run;
  const scope = run.link.beginScope();
  if (attempt === 1) {
    requests.step++;
    requests.overflow = undefined;
  }
  requests.guessedTokens = undefined;
  requests.attempt = attempt;
  requests.providerMayAct = false;
  requests.modelId = modelOf(run).modelId;
  requests.startedAt = run.setup.world.clock.now();
  workspace.record({ type: 'request-start', attempt });
  if (workspace.transcript.withheld.length > 0 && withholdsFiles(workspace.transcript, modelOf(run)))
    run.reporter.warn(
      `Files that the model '${requests.modelId}' has refused are left out of its requests. The Thread keeps them.`,
    );
  forgetEarly(run);
  shedIfNearlyFull(run);
  const isFirst = requests.step === 0 && run.tally.ended.length === 0;
  if (isFirst || !changesEachStep(workspace.bound)) scope.within(send, run);
  else {
    scope.run(
      () => refresh(run),
      (bound) => {
        workspace.bound = bound;
        send(run);
      },
    );
  }
}

export function fallBack(run: LiveRun): void {
  const { requests, setup, reporter, tally } = run;
  requests.modelIndex = (requests.modelIndex + 1) % setup.blueprint.models.length;
  [requests.overflow, requests.tokenScale] = [undefined, 1];
  reporter.warn(`The model '${modelOf(run).modelId}' takes over. ${tally.lastFailure?.message}`);
}

export function compactNow(run: LiveRun): void {
  const scope = run.link.beginScope();
  const work = () => {
    const stages = stagesFor(run);
    if (!stages?.includes('halt'))
      throw new RunchartError(
        'invalid_definition',
        'agent.compact() cannot work with `context: false`. Leave that out.',
      );
    run.tally.usageBefore = run.workspace.transcript.turn.usage;
    return sendThroughHooks(run, stages);
  };
  scope.run(
    work,
    () => scope.report({ type: 'compacted' }),
    (thrown) => run.link.fault(thrown instanceof HookFailed ? thrown.cause : thrown),
  );
}

export function checkSilence(run: LiveRun, limitMs: number): void {
  const { requests, link } = run;
  const heardAt = Math.max(requests.startedAt, ...requests.exchanges.map((each) => each.heardAt));
  const silentMs = run.setup.world.clock.now() - heardAt;
  if (silentMs < limitMs) link.scope.report({ type: 'request.alive', silentMs });
  else failed(run, new UnfinishedReply(`it was silent for the limit of ${limitMs / 60_000} minutes`));
}

export function announceRetry({ reporter, tally }: LiveRun, attempt: number, delayMs: number): void {
  reporter.emit?.({ type: 'retry', attempt, delayMs, error: tally.lastFailure as RunchartError });
}

export function rebind(run: LiveRun): void {
  const scope = run.link.beginScope();
  scope.run(
    () => computeBound(run),
    (bound) => {
      run.workspace.bound = bound;
      scope.report({ type: 'rebound' });
    },
  );
}
