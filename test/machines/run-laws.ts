// What must hold of the Run machine on every path. The laws speak of events and effects, not of its transitions.
import { backoffAfter, type Event, fired, iff, implies, is, only, START, type Step, type Subject } from './paths.ts';

export const COMMANDS = ['steer', 'approve', 'deny', 'resolve', 'reject', 'signal', 'mail'];

export const seatsOf = ({ context: { window } }) =>
  ['active', 'waiting', 'ready'].flatMap((status) => window[status].map((seat) => ({ ...seat, status })));
export const queueOf = ({ context: { window } }) => window.queue.slice(window.next);
const count = (snapshot, status: string) => seatsOf(snapshot).filter((seat) => seat.status === status).length;
const statusOf = (snapshot, id: string) => seatsOf(snapshot).find(({ call }) => call.id === id)?.status;
const isQueued = (snapshot, id: string) => queueOf(snapshot).some((call) => call.id === id);

const fromChild = ({ event }: Step, kind: string) => event.type.startsWith(`xstate.${kind}.actor.`);
const had = ({ history }: Step, type: string) => history.some((event) => event.type === type);
const timesIn = (effects: string[], name: string) => effects.filter((effect) => effect.split(' ')[0] === name).length;
const soFar = ({ earlier, effects }: Step, name: string) => timesIn(earlier, name) + timesIn(effects, name);

/** The Run had not begun to stop when the event came. */
const wasGoing = ({ earlier }: Step) => timesIn(earlier, 'abort') === 0;
const wasPreparing = (step: Step) => wasGoing(step) && !had(step, 'claimed');
const wasRunning = (step: Step) => wasGoing(step) && had(step, 'claimed');
/** The latest calls are those of a whole reply, and not reads that came ahead of one. */
const areOfStep = (events: Event[]) => events.findLast(({ call, calls }) => call || calls?.length > 0)?.calls;
const wasDispatching = (step: Step) => wasGoing(step) && seatsOf(step.before).length > 0 && areOfStep(step.history);
const isDispatching = (step: Step) =>
  soFar(step, 'abort') === 0 && seatsOf(step.after).length > 0 && areOfStep([...step.history, step.event]);
/** What the children were told, of these types of event. */
const toldOf = (effects: string[], ...types: string[]) =>
  effects.filter((effect) => types.includes(effect.split(' ')[0])).join();
/** The step without what it told its early reads. */
const own = (step: Step): Step => ({
  ...step,
  effects: step.effects.filter((each) => !/^(confirm|cancel) /.test(each)),
});

/** The ending that this step began, if it began one. */
const endingOf = (step: Step) => (step.did('abort') ? step.given('abort')?.[0] : undefined);
/** That ending in a word: its failure, or else its status. */
const reasonOf = (step: Step) => endingOf(step)?.failure ?? endingOf(step)?.status;
const ends = (step: Step, status: string, leaves: string, error?: unknown) =>
  endingOf(step)?.status === status && endingOf(step)?.leaves === leaves && endingOf(step)?.error === error;
const firstOf = (reasons: object) => Object.keys(reasons).find((name) => reasons[name]);

/** Answers and prompts that the Run has accepted, and that have not been handled by the end of this step. */
function commandsOf(step: Step): number {
  const handled = [...step.history, step.event].filter(({ type }) => type === 'command.handled').length;
  return soFar(step, 'holdCommand') + soFar(step, 'takeCommand') - handled;
}

const isBlocked = (step: Step) => count(step.after, 'waiting') === seatsOf(step.after).length && commandsOf(step) === 0;
const stallOf = ({ history, event }: Step) => [...history, event].find(({ type }) => type === 'call.stalled')?.error;

/** Tries of the current request that had failed before this step. */
function failuresOf({ history }: Step): Event[] {
  const since = history.findLastIndex(({ type }) => type === 'replied');
  return history.slice(since + 1).filter(({ type }) => type === 'request.failed');
}
const failedTries = (step: Step) => failuresOf(step).length;

/** Whether a model that had failed `tries` times before this failure gets the request again. */
const triesAgain = ({ input }: Step, tries: number, { kind, mayHaveActed, retryAfterMs }: Event) =>
  (kind === 'mended' || tries + 1 < (input.attempts[kind] ?? 0)) && !mayHaveActed && retryAfterMs <= 600_000;

/** How many models had given up on the current request before this step, and how often the present one had failed. */
const turnOf = (step: Step) =>
  failuresOf(step).reduce(
    ({ givenUp, tries }, failure) =>
      triesAgain(step, tries, failure) ? { givenUp, tries: tries + 1 } : { givenUp: givenUp + 1, tries: 0 },
    { givenUp: 0, tries: 0 },
  );

const isUndoing = (snapshot) => snapshot.matches({ ending: 'undoing' });
/** The Run is ending, and a call that it has not parked still undoes its steps. */
const wasUndoing = (step: Step) =>
  !wasGoing(step) &&
  seatsOf(step.before).some(
    ({ call }) =>
      call.isUnwinding && (isUndoing(step.before) ? !gaveUp(step) : !step.earlier.includes(`park ${call.id}`)),
  );
const isTrouble = (event: Event) => ['fault', 'thread.lost'].includes(event.type) || event.type.includes('.error.');
const gaveUp = ({ history }: Step) =>
  history.slice(history.findLastIndex(({ type }) => type === 'calls.reopened')).some(isTrouble);
const givesUp = (step: Step) =>
  isTrouble(step.event) && (fromChild(step, 'error') ? isUndoing(step.before) : wasUndoing(step));

const preparing: Subject['laws'] = {
  'a Run opens, binds, admits and claims in that order, and does nothing else until the Thread is its own': (step) => {
    const admissible = step.input.onlyCompacts ? 'compact' : 'claim';
    const next = { [START]: 'open', opened: 'bind', bound: 'admit', admissible, compacted: 'claim' }[step.event.type];
    return implies(next && !had(step, 'cancel'), only(step, next));
  },
  'a Run that only compacts sends no request and runs no tool, and stops after its claim with its calls as they were': (
    step,
  ) =>
    step.input.onlyCompacts
      ? !['resume', 'request', 'takeHeldCommands'].some(step.did) &&
        implies(is(step, 'claimed') && !had(step, 'cancel'), ends(step, 'suspended', 'open'))
      : !step.did('compact'),
  'a cancel waits for an open or a claim that is under way, and for nothing else': (step) => {
    if (!is(step, 'cancel') || !wasGoing(step)) return true;
    const work = step.earlier.findLast((effect) => ['open', 'bind', 'admit', 'compact', 'claim'].includes(effect));
    if (wasPreparing(step) && (work === 'open' || work === 'claim')) return only(step);
    return ends(step, 'cancelled', wasPreparing(step) ? 'asFound' : 'closed');
  },
  'a cancel that waited takes effect next, and changes the Thread only if the claim had': (step) =>
    implies(
      is(step, 'opened', 'claimed') && had(step, 'cancel'),
      ends(step, 'cancelled', is(step, 'claimed') ? 'closed' : 'asFound'),
    ),
  'a fault before the claim leaves the Thread as found, and is a refusal if it is the caller’s or nothing was opened': (
    step,
  ) => {
    if (!is(step, 'fault') || !wasPreparing(step)) return !endingOf(step)?.refused;
    const isRefusal = !had(step, 'opened') || ['invalid_input', 'conflict'].includes(step.event.error.code);
    return ends(step, 'failed', 'asFound', step.event.error) && iff(isRefusal, endingOf(step)?.refused);
  },
  'answers, signals, mail and prompts are held until the claim, taken from then on, and ignored once the Run stops': (
    step,
  ) => {
    const isCommand = is(step, ...COMMANDS);
    return (
      iff(step.did(`holdCommand ${step.event.type}`), isCommand && wasPreparing(step)) &&
      iff(step.did(`takeCommand ${step.event.type}`), isCommand && wasRunning(step)) &&
      iff(step.did('takeHeldCommands'), is(step, 'claimed') && soFar(step, 'holdCommand') && !endingOf(step))
    );
  },
  'a Run looks where its Thread stands once, as soon as it has claimed it and handled every command': (step) =>
    iff(
      step.did('resume'),
      (is(step, 'claimed') || had(step, 'claimed')) &&
        soFar(step, 'abort') + timesIn(step.earlier, 'resume') + commandsOf(step) === 0,
    ),
  'a Run takes up open calls, else a cancel, else an output, else asks within its limits, to go on if it was cut short':
    (step) => {
      if (!is(step, 'resumed')) return !step.did('askToGoOn');
      const { calls, hasOutput, wasCutShort, left } = step.event;
      if (calls.length > 0) return isDispatching(step) && !step.did('startStep');
      if (step.event.isCancelling) return ends(step, 'cancelled', 'closed');
      if (hasOutput) return only(step, 'validateOutput');
      if (left.requests <= 0 || left.tokens <= 0 || left.cost <= 0) return only(step, 'save');
      return wasCutShort ? only(step, 'askToGoOn', 'request 1') : only(step, 'request 1');
    },
};

const requesting: Subject['laws'] = {
  'the calls of a reply start unless a filter, a limit, an unguarded pause or a suspend stops them': (step) => {
    if (!is(step, 'replied') || step.event.calls.length === 0) return true;
    const { finish, calls, left } = step.event;
    const isUnguarded = step.history.some(({ isGuarded }) => isGuarded === false);
    const reason = firstOf({
      content_filter: finish === 'filtered',
      tool_call_limit: calls.length > left.toolCalls,
      token_limit: left.tokens < 0,
      cost_limit: left.cost < 0,
      store_required: isUnguarded && calls.some(({ traits }) => traits.acts),
      suspended: had(step, 'suspend'),
    });
    return reasonOf(step) === reason && iff(!reason, isDispatching(step));
  },
  'calls count against the limit if they start or are left for the next Run, and not if they are closed': (step) =>
    is(step, 'replied') && step.event.calls.length > 0 && endingOf(step)?.leaves !== 'closed'
      ? step.did(`startStep ${step.event.calls.length}`)
      : !step.did('startStep'),
  'a reply without calls is the output, unless it was filtered, or is text that was cut off or paused': (step) => {
    if (!is(step, 'replied') || step.event.calls.length > 0) return true;
    const { finish, hasOutputCall } = step.event;
    const next = { stop: 'validateOutput', paused: 'save', cutOff: 'output_cut_off', filtered: 'content_filter' };
    return (
      (reasonOf(step) ?? own(step).effects.join()) === next[hasOutputCall && finish !== 'filtered' ? 'stop' : finish]
    );
  },
  'a request is watched for ten minutes of silence, counted from when the model was last heard': (step) =>
    implies(step.did('request'), step.timers.silence === 600_000) &&
    implies(is(step, 'request.alive'), only(step) && step.timers.silence === 600_000 - step.event.silentMs) &&
    iff(fired(step, 'silence'), step.did('checkSilence 600000')),
  'a request is tried again while its kind of trouble has tries left, unless it may have acted or the wait is too long':
    (step) => {
      if (!is(step, 'request.failed')) return !step.did('announceRetry');
      const isRepeated = triesAgain(step, turnOf(step).tries, step.event);
      return iff(isRepeated, only(own(step), `announceRetry ${failedTries(step) + 2}`));
    },
  'when a model gives up the next takes the request, which fails once all have, or if the provider may have acted': (
    step,
  ) => {
    const { givenUp, tries } = turnOf(step);
    if (!is(step, 'request.failed') || triesAgain(step, tries, step.event)) return !step.did('fallBack');
    return givenUp + 1 < step.input.models && !step.event.mayHaveActed
      ? only(own(step), 'fallBack', `announceRetry ${failedTries(step) + 2}`)
      : ends(step, 'failed', 'closed', step.event.error) && !step.did('fallBack');
  },
  'a request that was mended, or that goes to the next model, is sent at once': (step) =>
    implies(
      step.did('announceRetry') && (step.event.kind === 'mended' || step.did('fallBack')),
      step.timers.backoff === 0 && step.given('announceRetry')?.[1] === 0,
    ),
  'any other retry waits as announced: a doubling and jittered time, or what the provider asked for, jittered if that fails':
    (step) => {
      if (!step.did('announceRetry') || step.event.kind === 'mended' || step.did('fallBack')) return true;
      const { tries } = turnOf(step);
      const { retryAfterMs, jitter } = step.event;
      const doubled = backoffAfter(tries + 1, step.input.baseDelayMs, jitter);
      const { backoff } = step.timers;
      const asked = tries === 0 ? retryAfterMs : Math.round(retryAfterMs * (1 + jitter / 4));
      return backoff === Math.max(doubled, asked) && step.given('announceRetry')?.[1] === backoff;
    },
  'a retry binds again before it asks again': (step) =>
    iff(fired(step, 'backoff'), step.did('rebind')) &&
    implies(is(step, 'rebound'), only(step, `request ${failedTries(step) + 1}`)),
  'after a step comes a saved cancel, else a tool’s output, else a new request unless a limit or a suspend stops it': (
    step,
  ) => {
    if (!is(step, 'saved')) return true;
    const { left, hasOutput, isCancelling } = step.event;
    if (isCancelling) return ends(step, 'cancelled', 'closed');
    if (hasOutput) return only(step, 'validateOutput');
    const reason = firstOf({
      tool_retries_exhausted: left.toolCorrections < 0,
      output_retries_exhausted: left.outputCorrections < 0,
      request_limit: left.requests === 0,
      token_limit: left.tokens === 0,
      cost_limit: left.cost <= 0,
      suspended: had(step, 'suspend'),
    });
    return reasonOf(step) === reason && iff(!reason, only(step, 'request 1'));
  },
  'only a valid output with no prompt behind it and no command on its way completes a Run': (step) => {
    const isAccepted = is(step, 'output.valid') && commandsOf(step) === 0;
    const isFinal = isAccepted && !step.event.hasNews;
    return (
      iff(reasonOf(step) === 'completed', isFinal) &&
      iff(step.did(`acceptOutput ${isFinal}`), isAccepted) &&
      implies(is(step, 'output.invalid') || (isAccepted && !isFinal), step.did('save'))
    );
  },
  'an output waits for the commands that are on their way, and is looked at again when the last has been handled': (
    step,
  ) =>
    implies(is(step, 'output.valid') && commandsOf(step) > 0, only(step)) &&
    implies(
      is(step, 'command.handled') && step.before.matches({ validatingOutput: 'catchingUp' }),
      iff(commandsOf(step) === 0, only(step, 'validateOutput')),
    ),
};

const earlyReads: Subject['laws'] = {
  'a read starts as soon as it has arrived, if there is a slot and no suspend, and its reply streams on': (step) => {
    if (!is(step, 'call.arrived')) return true;
    const starts = !had(step, 'suspend') && seatsOf(step.before).length < step.input.concurrency;
    return (
      iff(starts, statusOf(step.after, step.event.call.id) === 'active') &&
      queueOf(step.after).length === 0 &&
      only(step) &&
      step.underWay.join() === `request ${failedTries(step) + 1}`
    );
  },
  'a child is told that it is early exactly if its reply still streams': (step) =>
    seatsOf(step.after).every(
      ({ call, actor }) =>
        statusOf(step.before, call.id) || iff(actor.getSnapshot().context.isEarly, is(step, 'call.arrived')),
    ),
  'when a request is over, an early read is confirmed if the reply holds it, and is cancelled otherwise': (step) => {
    const isOver = step.before.matches('requesting') && !step.underWay.some((each) => each.startsWith('request'));
    if (!isOver) return !step.did('confirm') && implies(step.after.matches('requesting'), !step.did('cancel'));
    const isHeld = ({ id }) => step.event.calls?.some((call) => call.id === id);
    const expected = seatsOf(step.before)
      .filter(({ number }) => String(number) !== step.event.actorId)
      .map(({ call }) => `${isHeld(call) ? 'confirm' : 'cancel'} ${call.id}`);
    const stop = step.effects.findIndex((effect) => effect.startsWith('abort '));
    return toldOf(step.effects.slice(0, stop < 0 ? undefined : stop), 'confirm', 'cancel') === expected.join();
  },
  'each call of a reply runs once: one that started early keeps its child, and the others get theirs': (step) => {
    if (!is(step, 'replied') || !isDispatching(step)) return true;
    const calls = [...seatsOf(step.after).map(({ call }) => call), ...queueOf(step.after)];
    return (
      step.event.calls.every(({ id }) => calls.filter((call) => call.id === id).length === 1) &&
      seatsOf(step.before).every(({ number, actor }) => step.after.children[number] === actor)
    );
  },
};

const dispatching: Subject['laws'] = {
  'no more calls are active than the limit, and an exclusive one is alone': ({ after, input }) =>
    count(after, 'active') <= input.concurrency &&
    implies(
      seatsOf(after).some(({ call }) => call.traits.exclusive),
      seatsOf(after).length === 1,
    ),
  'no slot stays free while a call could use it': (step) => {
    const { after } = step;
    if (!isDispatching(step) || count(after, 'active') === step.input.concurrency) return true;
    const [next] = queueOf(after);
    return (
      count(after, 'ready') === 0 &&
      (!next || [next, ...seatsOf(after).map(({ call }) => call)].some(({ traits }) => traits.exclusive))
    );
  },
  'a waiting call holds no slot, and is woken only once it has an answer and a slot': (step) => {
    if (!wasGoing(step)) return true;
    const { before, after, event } = step;
    const woken = (id) => ['waiting', 'ready'].includes(statusOf(before, id)) && statusOf(after, id) === 'active';
    return (
      implies(is(step, 'call.waiting'), statusOf(after, event.id) === 'waiting') &&
      implies(is(step, 'call.ready'), statusOf(after, event.id) !== 'waiting') &&
      ['a', 'b', 'x'].every((id) => iff(woken(id), step.did(`wake ${id}`)))
    );
  },
  'a child that ends gives up its seat, and the step is saved when the last has, unless a sub-agent stalled': (
    step,
  ) => {
    if (!fromChild(step, 'done') && !fromChild(step, 'error')) return true;
    const calls = (snapshot) => seatsOf(snapshot).length + queueOf(snapshot).length;
    const isWhole = fromChild(step, 'done') && wasDispatching(step) && calls(step.after) === 0 && !stallOf(step);
    const dropped = endingOf(step) || givesUp(step) ? queueOf(step.before).length : 0;
    return calls(step.after) === calls(step.before) - 1 - dropped && iff(step.did('save'), isWhole);
  },
  'each live call has a seat of its own': ({ after }) =>
    seatsOf(after).every(({ number, actor }) => after.children[number] === actor),
  'a cancel of one call reaches that call, wherever it is': (step) => {
    if (!is(step, 'cancelCall') || !wasDispatching(step)) return true;
    const { id } = step.event;
    if (statusOf(step.before, id)) return only(step, `cancel ${id}`);
    return step.did(isQueued(step.before, id) ? `dropCall ${id}` : `cancelInside ${id}`) && !isQueued(step.after, id);
  },
  'a cancel of one call that comes before the Run has taken up its calls reaches that call as soon as it does': (
    step,
  ) =>
    implies(is(step, 'cancelCall') && !had(step, 'resumed'), step.after.context.heldCancels.includes(step.event.id)) &&
    implies(
      is(step, 'resumed') && step.event.calls.length > 0,
      ['a', 'b'].every((id) =>
        iff(
          step.history.some((event) => event.type === 'cancelCall' && event.id === id),
          statusOf(step.after, id) ? step.did(`cancel ${id}`) : step.did(`dropCall ${id}`) && !isQueued(step.after, id),
        ),
      ),
    ),
  'a prompt closes the waiting calls and those queued behind them, and no others': (step) => {
    if (!is(step, 'prompt.taken')) return true;
    const waiting = seatsOf(step.before).filter(({ status }) => status === 'waiting');
    if (waiting.length === 0 || !wasGoing(step)) return only(step);
    const dropped = queueOf(step.before).map(({ id }) => `dropCall ${id}`);
    return (
      only(step, ...dropped, ...waiting.map(({ call }) => `cancel ${call.id}`)) && queueOf(step.after).length === 0
    );
  },
  'a stalled sub-agent lets running calls finish and starts no more, and then fails the Run with its calls open': (
    step,
  ) => {
    if (!stallOf(step) || !wasGoing(step) || is(step, 'cancel', 'fault', 'thread.lost') || fromChild(step, 'error'))
      return true;
    const canGoNoFurther = seatsOf(step.after).length === 0 || isBlocked(step);
    return (
      queueOf(step.after).length === 0 &&
      !step.did('dropCall') &&
      (canGoNoFurther ? ends(step, 'failed', 'open', stallOf(step)) : !endingOf(step))
    );
  },
  'a Run pauses exactly when every call waits and no command is on its way, and only if it may stay alive': (step) => {
    const mayStay = step.input.waits && !had(step, 'suspend') && !is(step, 'suspend');
    const isPaused = step.after.matches({ dispatching: 'paused' });
    if (isDispatching(step)) {
      return (
        iff(isBlocked(step), isPaused || step.underWay.includes('release')) &&
        implies(isPaused || step.did('release'), mayStay) &&
        implies(isPaused && !step.before.matches({ dispatching: 'paused' }), step.did('announcePause'))
      );
    }
    return implies(wasDispatching(step) && reasonOf(step) === 'suspended', !mayStay && isBlocked(step));
  },
  'a Run with a lease pauses once it has given it up, and then does not renew it': (step) =>
    iff(step.did('announcePause') && step.input.leaseMs, is(step, 'released')) &&
    implies(step.did('release'), step.input.leaseMs) &&
    implies(step.did('announcePause'), !step.timers['lease.due']),
  'a lease is renewed three times in its length, until the Run is told to stop and nothing undoes': (step) =>
    iff(
      step.did('renewLease'),
      is(step, 'lease.due') && ((wasGoing(step) && !had(step, 'cancel')) || wasUndoing(step)),
    ) &&
    implies(is(step, 'lease.taken') || step.did('renewLease'), step.timers['lease.due'] === step.input.leaseMs / 3),
};

const ending: Subject['laws'] = {
  'only a cancel cancels a Run, and only a suspend, a wait or the end of a compaction suspends it': (step) =>
    implies(
      reasonOf(step) === 'cancelled',
      is(step, 'cancel', 'thread.lost') || had(step, 'cancel') || step.event.isCancelling,
    ) &&
    implies(reasonOf(step) === 'suspended', wasDispatching(step) || had(step, 'suspend') || had(step, 'compacted')),
  'a fault or a crashed child fails the Run and closes its calls, but trouble with the store keeps resumable ones open':
    (step) => {
      if (!wasRunning(step) || !(is(step, 'fault') || fromChild(step, 'error'))) return true;
      const { error } = step.event;
      return ends(step, 'failed', error.code === 'store_failed' ? 'resumablesOpen' : 'closed', error);
    },
  'a Run that has lost its Thread fails, unless that was cancelled, and leaves it to whoever has it': (step) => {
    if (!is(step, 'thread.lost') || !wasGoing(step)) return true;
    const { error } = step.event;
    return ends(step, error.code === 'cancelled' ? 'cancelled' : 'failed', 'asFound', error);
  },
  'a suspend or an unguarded pause leaves the calls for the next Run, and a limit or a filter closes them': (step) => {
    const { status, failure, leaves } = endingOf(step) ?? {};
    if (status === 'suspended' || failure === 'store_required') return leaves === 'open';
    return implies(failure, status === 'failed' && leaves === 'closed');
  },
  'a Run stops once: nothing that comes later starts work or changes how it ends, except a failed last write or undo': (
    step,
  ) =>
    wasGoing(step) ||
    givesUp(step) ||
    (step.effects.every((effect) => /^(conclude |close |renewLease)/.test(effect)) &&
      (isUndoing(step.after) || seatsOf(step.after).every(({ call }) => statusOf(step.before, call.id))) &&
      (is(step, 'concluded') || step.after.context.ending === step.before.context.ending)),
  'an ending stops every child: it cancels the calls that it closes, and parks those that it leaves open': (step) => {
    const leaves = endingOf(step)?.leaves;
    const isClosed = ({ traits }) =>
      leaves === 'closed' || (leaves === 'resumablesOpen' && !traits.isSubagent && !traits.hasSteps);
    const expected = seatsOf(step.after).map(({ call }) => `${isClosed(call) ? 'cancel' : 'park'} ${call.id}`);
    const since = step.effects.slice(step.effects.findIndex((effect) => effect.startsWith('abort ')));
    return implies(leaves, toldOf(since, 'cancel', 'park') === expected.join());
  },
  'the Thread is saved as soon as no child is left, again after undos, and never if it is left as found': (step) => {
    const [first] = step.given('abort') ?? [];
    const hadStopped = !wasGoing(step) && seatsOf(step.before).length === 0;
    const hasStopped = first && seatsOf(step.after).length === 0;
    return (
      timesIn(step.effects, 'conclude') === Number(Boolean(hasStopped && !hadStopped && first.leaves !== 'asFound')) &&
      implies(step.did('conclude'), step.given('conclude')?.[0] === step.after.context.ending)
    );
  },
  'a last write that fails fails the Run, unless it had failed already for a reason of its own': (step) => {
    if (!step.did('close')) return true;
    const [first, last] = [(step.given('conclude') ?? step.given('abort'))?.[0], step.given('close')?.[0]];
    return is(step, 'concluded') && step.event.error && first?.status !== 'failed'
      ? last?.status === 'failed' && last.error === step.event.error
      : last === first;
  },
  'every Run closes once, when nothing is left to stop or save, and for five seconds at most': (step) => {
    const isSaved = is(step, 'concluded') || had(step, 'concluded') || step.given('abort')?.[0].leaves === 'asFound';
    return (
      soFar(step, 'close') === Number(isSaved && seatsOf(step.after).length === 0) &&
      implies(step.did('close'), step.timers.closeLimit === 5000)
    );
  },
  'a Run that has closed is over, in the state of its ending and with no timer': (step) => {
    const isOver = is(step, 'closed') || fired(step, 'closeLimit');
    return (
      iff(isOver, step.after.status === 'done') &&
      implies(isOver, step.after.value === step.given('close')?.[0].status && Object.keys(step.timers).length === 0)
    );
  },
};

const undoing: Subject['laws'] = {
  'calls that are reopened are taken up ahead of those that have not begun, and nothing is lost or doubled': (step) => {
    if (!is(step, 'calls.reopened')) return true;
    const idsIn = (snapshot) =>
      [...seatsOf(snapshot).map(({ call }) => call), ...queueOf(snapshot)].map(({ id }) => id);
    const begun = seatsOf(step.before).map(({ call }) => call.id);
    const expected = [...step.event.calls, ...queueOf(step.before)].map(({ id }) => id);
    return (
      idsIn(step.after).length === begun.length + expected.length &&
      idsIn(step.after)
        .filter((id) => !begun.includes(id))
        .join() === expected.join() &&
      (wasGoing(step) ? isDispatching(step) : isUndoing(step.after)) &&
      !step.did('startStep')
    );
  },
  'an ending runs every undo, in as many slots as it has, before it saves': (step) =>
    implies(
      !wasGoing(step) && queueOf(step.after).length > 0,
      isUndoing(step.after) && count(step.after, 'active') === step.input.concurrency,
    ),
  'a Run keeps its lease while it undoes, even if it had given it up to pause': (step) =>
    implies(
      is(step, 'calls.reopened') && !wasGoing(step) && step.input.leaseMs,
      step.timers['lease.due'] === step.input.leaseMs / 3,
    ),
  'trouble while an ending undoes parks the undos for the next Run, and fails this one with its first failure': (
    step,
  ) => {
    if (!givesUp(step)) return true;
    const [first, last] = [step.before.context.ending, step.after.context.ending];
    const cause = first.status === 'failed' ? first : step.event;
    const parked = seatsOf(step.after).map(({ call }) => `park ${call.id}`);
    return (
      last.status === 'failed' &&
      last.leaves === 'open' &&
      last.error === cause.error &&
      last.failure === cause.failure &&
      queueOf(step.after).length === 0 &&
      toldOf(step.effects, 'cancel', 'park') === parked.join()
    );
  },
};

const always: Subject['laws'] = {
  'a suspend is remembered, and interrupts no work': (step) =>
    implies(is(step, 'suspend'), step.after.context.suspendRequested && (only(step) || isBlocked(step))),
  'a Run that waits for the store says so in its tags': ({ after, underWay }) =>
    implies(/^(claim|release|save|conclude)/.test(underWay.join()), after.hasTag('writes')),
  'a Run never hangs: unless it is over or paused, an effect, a timer, a command or a child will move it on': (step) =>
    step.after.status === 'done' ||
    step.after.matches({ dispatching: 'paused' }) ||
    step.underWay.length > 0 ||
    'backoff' in step.timers ||
    (soFar(step, 'abort') > 0 ? seatsOf(step.after).length : commandsOf(step) + count(step.after, 'active')) > 0,
};

export const runLaws = { ...preparing, ...requesting, ...earlyReads, ...dispatching, ...ending, ...undoing, ...always };
