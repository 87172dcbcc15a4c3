import { type Agent, type Answer, createAgent, RunchartError, type Store } from 'runchart';
import { functionModel } from '../../src/testing/function-model.ts';
import { ANSWERED, counted } from '../../visualizations/wording.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { openStore, requireThread, storeOption } from '../load/store.ts';
import { type OpenCall, openCalls } from '../open-calls.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printJson } from '../terminal/print.ts';
import { describeWait } from '../terminal/questions.ts';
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
      if ('name' in call || 'step' in call)
        throw new RunchartError(
          'unknown_call',
          `That call has stopped at a step, whose id is ${call.id}. Answer that.`,
        );
      throw new RunchartError('unknown_call', `That call waits again, under a new id. \`runchart pending\` says why.`);
    }
  }
  throw new RunchartError('unknown_call', `No call '${id}' waits for an answer. It may have been answered already.`);
}

/** Recording runs nothing, so it needs neither the agent's tools nor its model. The Run that resumes checks the answer. */
const clerkOf = (store: Store): Agent => createAgent({ store, model: functionModel(() => '') });

const sayHowToGoOn = (threadId: string, { store }: AnswerOptions): void =>
  note(`To go on: runchart resume AGENT --thread ${shellWord(threadId)}${storeOption(store)}`, 'dim');

async function record(answer: Answer, options: AnswerOptions): Promise<ExitCode> {
  const store = await openStore(options.store);
  const call = await find(store, answer.id, options);
  const { threadId, tool } = call;
  // The store would take a late approval, but as a denial.
  if (answer.type === 'approve' && call.kind === 'approval' && Date.now() >= (call.expiresAt ?? Infinity)) {
    throw new RunchartError('unknown_call', `The approval of ${tool} has expired, so it is denied on resume.`);
  }
  const { pending } = await clerkOf(store).answer(threadId, [{ ...answer, by: answererOf(options) }]);
  const unmet = pending.find(({ id }) => id === answer.id);
  const isShared = call.kind === 'approval' && (call.needs ?? 1) > 1;
  if (isShared && answer.type === 'approve' && answer.remember)
    note('--always does not cover later calls that need several approvers.', 'yellow');
  if (options.json) printJson({ threadId, pending });
  else if (unmet) print(oneLine(`Counted. ${tool} in Thread ${threadId} still ${describeWait(unmet)}`));
  else {
    print(`${ANSWERED[answer.type]} ${oneLine(tool)} in Thread ${threadId}.`);
    if (isShared && answer.type === 'approve' && answer.args)
      note('An edit starts the count again. The others are asked once the Thread has been resumed.', 'yellow');
    if (pending.length > 0) note(`The Thread has ${counted(pending.length, 'more call')} waiting.`);
    sayHowToGoOn(threadId, options);
  }
  return EXIT.ok;
}

export const approve = (id: string, options: AnswerOptions & { args?: string; always?: boolean }): Promise<ExitCode> =>
  record(
    {
      type: 'approve',
      id,
      args: options.args === undefined ? undefined : parseJson('--args', options.args),
      ...(options.always && { remember: true }),
    },
    options,
  );

export const deny = (id: string, options: AnswerOptions & { reason?: string }): Promise<ExitCode> =>
  record({ type: 'deny', id, reason: options.reason }, options);

export const resolve = (id: string, json: string, options: AnswerOptions): Promise<ExitCode> =>
  record({ type: 'resolve', id, value: parseJson('The result', json) }, options);

export const reject = (id: string, message: string, options: AnswerOptions): Promise<ExitCode> =>
  record({ type: 'reject', id, message }, options);

export async function signal(
  name: string,
  json: string | undefined,
  options: AnswerOptions & { thread: string },
): Promise<ExitCode> {
  const value = json === undefined ? undefined : parseJson('The value', json);
  const store = await openStore(options.store);
  const { threadId, pending } = await requireThread(store, options.thread);
  const awaited = pending.some((wait) => wait.kind === 'event' && wait.name === name);
  await clerkOf(store).signal(threadId, name, value);
  if (options.json) printJson({ threadId, awaited });
  else {
    print(oneLine(`Sent '${name}' to Thread ${threadId}.`));
    if (awaited) sayHowToGoOn(threadId, options);
    else note('Nothing there waits for that name yet, so the signal is kept.', 'yellow');
  }
  return EXIT.ok;
}
