import { type Answer, createAgent, RunchartError, type Store } from 'runchart';
import { functionModel } from '../../src/testing/function-model.ts';
import { ANSWERED, counted } from '../../visualizations/wording.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { openStore, storeOption } from '../load/store.ts';
import { type OpenCall, openCalls } from '../open-calls.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printJson } from '../terminal/print.ts';
import { oneLine, parseJson, shellWord } from '../terminal/text.ts';
import { answererOf } from '../user.ts';

interface AnswerOptions extends JsonOption {
  readonly store: string;
  readonly thread?: string;
  readonly by?: string;
}

async function find(store: Store, id: string, options: AnswerOptions): Promise<OpenCall> {
  for await (const call of openCalls(store, options)) {
    if (call.id === id) return call;
    if ('callId' in call && call.callId === id) {
      throw new RunchartError('unknown_call', `That call waits again, under a new id. \`runchart pending\` says why.`);
    }
  }
  throw new RunchartError('unknown_call', `No call '${id}' waits for an answer. It may have been answered already.`);
}

async function record(answer: Answer, options: AnswerOptions): Promise<ExitCode> {
  const store = await openStore(options.store);
  const call = await find(store, answer.id, options);
  const { threadId, tool, agent: name } = call;
  // The store would take a late approval, but as a denial.
  if (answer.type === 'approve' && call.kind === 'approval' && Date.now() >= (call.expiresAt ?? Infinity)) {
    throw new RunchartError('unknown_call', `The approval of ${tool} has expired, so it is denied on resume.`);
  }
  // Recording runs nothing, so it needs neither the agent's tools nor its model. The Run that resumes checks the answer.
  const clerk = createAgent({ name, store, model: functionModel(() => '') });
  const { pending } = await clerk.answer(threadId, [{ ...answer, by: answererOf(options) }]);
  if (options.json) printJson({ threadId, pending });
  else {
    print(`${ANSWERED[answer.type]} ${oneLine(tool)} in Thread ${threadId}.`);
    if (pending.length > 0) note(`The Thread has ${counted(pending.length, 'more call')} waiting.`);
    note(`To go on: runchart resume AGENT --thread ${shellWord(threadId)}${storeOption(options.store)}`, 'dim');
  }
  return EXIT.ok;
}

export const approve = (id: string, options: AnswerOptions & { args?: string }): Promise<ExitCode> =>
  record(
    { type: 'approve', id, args: options.args === undefined ? undefined : parseJson('--args', options.args) },
    options,
  );

export const deny = (id: string, options: AnswerOptions & { reason?: string }): Promise<ExitCode> =>
  record({ type: 'deny', id, reason: options.reason }, options);

export const resolve = (id: string, json: string, options: AnswerOptions): Promise<ExitCode> =>
  record({ type: 'resolve', id, value: parseJson('The result', json) }, options);

export const reject = (id: string, message: string, options: AnswerOptions): Promise<ExitCode> =>
  record({ type: 'reject', id, message }, options);
