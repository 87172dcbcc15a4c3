import { asError, RunchartError } from '../../base/errors.ts';
import { kindOf, retryAfterMs, statusOf, UnfinishedReply } from '../../model/failure.ts';
import { finishOf } from '../../model/finish.ts';
import { mendFor } from '../../model/mend.ts';
import { appendMessage } from '../../model/prompt.ts';
import type { CallSettings } from '../../model/spec.ts';
import { sendableAt, unansweredApprovalsIn, withholdsFiles } from '../../model/withheld.ts';
import type { LiveRun } from '../live/live.ts';
import { changesEachStep, computeBound, refresh } from './bind.ts';
import { type Reply, takeReply } from './reply.ts';
import { HookFailed, hasRequestHooks, sendThroughHooks } from './request-hooks.ts';
import { callSettings, closeExchanges, exchange } from './send.ts';

function plainSettings(run: LiveRun): CallSettings {
  const { requests, workspace, setup } = run;
  const { transcript, bound } = workspace;
  const { config } = setup.blueprint;
  const model = setup.world.model(config.model, run);
  if (requests.converted?.withheld !== transcript.withheld)
    requests.converted = { messages: [], count: 0, withheld: transcript.withheld };
  const cache = requests.converted;
  const { declarations } = bound.catalog;
  for (; cache.count < transcript.messages.length; cache.count++)
    appendMessage(cache.messages, sendableAt(transcript, cache.count, config.model), model, declarations);
  return callSettings(run, cache.messages, bound.instructions, declarations, config.modelSettings);
}

function failed(run: LiveRun, thrown: unknown): void {
  const { workspace, setup, requests, link } = run;
  const { transcript } = workspace;
  const { model } = setup.blueprint.config;
  const { modelId } = requests;
  closeExchanges(run);
  const kind = kindOf(thrown);
  const mend = kind === 'permanent' ? mendFor(thrown, transcript, model) : undefined;
  for (const withheld of mend?.withheld ?? []) workspace.record({ type: 'withheld', withheld });
  if (mend?.goesOn) run.reporter.warn(mend.message);
  // A 429 turns the whole request away.
  const mayHaveActed =
    statusOf(thrown) !== 429 && (requests.providerMayAct || unansweredApprovalsIn(transcript) !== undefined);
  const caution =
    mayHaveActed && kind !== 'permanent' ? ', and is not sent again because the provider may have run a tool' : '';
  const times = requests.attempt > 1 ? ` ${requests.attempt} times` : '';
  const error =
    mend && !mend.goesOn
      ? new RunchartError('unsupported_input', mend.message, { cause: thrown })
      : asError(thrown, 'provider_error', `The request to model '${modelId}' failed${times}${caution}`);
  run.tally.lastFailure = error;
  link.scope.report({
    type: 'request.failed',
    error,
    kind: mend?.goesOn ? 'mended' : kind,
    mayHaveActed,
    retryAfterMs: retryAfterMs(thrown, setup.world.clock.now()),
    jitter: setup.world.random(),
  });
}

function sendPlainly(run: LiveRun): void {
  const { scope } = run.link;
  const model = run.setup.world.model(run.setup.blueprint.config.model, run);
  const refused = (thrown: unknown): void => scope.within((error) => failed(run, error), thrown);
  exchange(
    run,
    model,
    plainSettings(run),
    false,
    (generation, usage) => {
      try {
        takeReply(run, { generation, finish: finishOf(generation, model), usage });
      } catch (error) {
        refused(error);
      }
    },
    refused,
  );
}

export function request(run: LiveRun, attempt: number): void {
  const { requests, workspace } = run;
  const scope = run.link.beginScope();
  if (attempt === 1) requests.step++;
  requests.attempt = attempt;
  requests.providerMayAct = false;
  requests.modelId = run.setup.blueprint.config.model.modelId;
  requests.startedAt = run.setup.world.clock.now();
  workspace.record({ type: 'request-start', attempt });
  if (
    workspace.transcript.withheld.length > 0 &&
    withholdsFiles(workspace.transcript, run.setup.blueprint.config.model)
  )
    run.reporter.warn(
      `Files that the model '${requests.modelId}' has refused are left out of its requests. The Thread keeps them.`,
    );
  if (!changesEachStep(workspace.bound) && !hasRequestHooks(workspace.bound)) {
    sendPlainly(run);
    return;
  }
  const isFirst = requests.step === 0 && run.tally.ended.length === 0;
  scope.run(
    () => (isFirst ? workspace.bound : refresh(run)),
    (bound) => {
      workspace.bound = bound;
      if (!hasRequestHooks(bound)) return sendPlainly(run);
      scope.run(
        () => sendThroughHooks(run),
        (reply: Reply) => takeReply(run, reply),
        (thrown) => (thrown instanceof HookFailed ? run.link.fault(thrown.cause) : failed(run, thrown)),
      );
    },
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
