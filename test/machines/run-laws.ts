// What must hold of the Run machine on every path. Its children only listen here; explore tests the two together.
import { createMachine } from 'xstate';
import { type Event, fired, iff, implies, SOME_ERROR, SOME_NUMBER, type Step, type Subject } from './paths.ts';

const ticket = (id: string, exclusive = false) => ({ id, traits: { exclusive } });
const TWO = [ticket('a'), ticket('b')];
const WITH_EXCLUSIVE = [ticket('a'), ticket('x', true), ticket('b')];

const plenty = {
  requests: SOME_NUMBER,
  toolCalls: SOME_NUMBER,
  tokens: SOME_NUMBER,
  toolCorrections: 0,
  outputCorrections: 0,
};
const left = (change = {}) => ({ ...plenty, ...change });
const replied = (finish: string, tickets: object[] = [], change = {}) => ({
  type: 'replied',
  finish,
  tickets,
  left: left(change),
});
const failed = (change = {}) => ({
  type: 'request.failed',
  error: SOME_ERROR,
  transient: true,
  tries: 1,
  retryAfterMs: 0,
  ...change,
});
const prepared = (tickets: object[], hasOutput = false, change = {}) => ({
  type: 'prepared',
  tickets,
  hasOutput,
  left: left(change),
});
const ANSWERS = ['approve', 'deny', 'resolve', 'reject'];

const seatsOf = ({ context: { window } }) =>
  ['active', 'waiting', 'ready'].flatMap((status) => window[status].map((seat) => ({ ...seat, status })));
const queueOf = ({ context: { window } }) => window.queue.slice(window.next);
const count = (snapshot, status: string) => seatsOf(snapshot).filter((seat) => seat.status === status).length;
const isBlocked = (snapshot) =>
  count(snapshot, 'waiting') === seatsOf(snapshot).length && snapshot.context.answersInFlight === 0;
const is = ({ event }: Step, ...types: string[]) => types.includes(event.type);
const fromChild = ({ event }: Step, kind: string) => event.type.startsWith(`xstate.${kind}.actor.`);
const wasActive = ({ before }: Step) => before.context.ending === undefined;

/** How the step made the Run end, as `status` or `failure`. */
function endingOf(step: Step): string | undefined {
  const { ending } = step.after.context;
  return wasActive(step) && ending ? (ending.failure ?? ending.status) : undefined;
}

function outside(snapshot): Event[] {
  const { answersInFlight, settings } = snapshot.context;
  const children = seatsOf(snapshot).flatMap((seat) => {
    const actorId = String(seat.number);
    const moves = { active: ['call.waiting'], waiting: ['call.answered'], ready: [] }[seat.status];
    return [
      { type: `xstate.done.actor.${actorId}`, actorId },
      { type: `xstate.error.actor.${actorId}`, actorId, error: SOME_ERROR },
      ...moves.map((type) => ({ type, id: seat.ticket.id })),
    ];
  });
  return [
    ...children,
    ...['cancel', 'suspend', 'steer', ...(settings.leaseMs ? ['lease.taken', 'lease.due'] : [])].map((type) => ({
      type,
    })),
    { type: 'fault', error: SOME_ERROR },
    ...(answersInFlight > 0 ? ['answer.handled'] : ANSWERS).map((type) => ({ type })),
    ...(snapshot.matches('dispatching')
      ? [{ type: 'prompt.taken' }, ...['a', 'b'].map((id) => ({ type: 'cancelCall', id }))]
      : []),
  ];
}

const settings = { waits: true, leaseMs: undefined, concurrency: 1, attempts: 2, baseDelayMs: SOME_NUMBER };

export const runSubject: Subject = {
  inputs: [settings, { ...settings, waits: false }, { ...settings, leaseMs: SOME_NUMBER, concurrency: 2 }],
  reports: {
    prepare: [
      prepared([]),
      prepared(WITH_EXCLUSIVE),
      prepared([], true),
      prepared([], false, { requests: 0 }),
      prepared([], false, { tokens: 0 }),
    ],
    request: [
      { type: 'slow' },
      { type: 'request.alive', silentMs: SOME_NUMBER },
      ...['stop', 'paused', 'cutOff', 'filtered'].flatMap((finish) => [replied(finish), replied(finish, TWO)]),
      ...[{ toolCalls: 1 }, { toolCalls: 2 }, { tokens: -1 }, { tokens: 0 }].map((change) =>
        replied('stop', TWO, change),
      ),
      replied('stop', [], { tokens: -1, toolCalls: -1 }),
      ...['paused', 'cutOff'].map((finish) => ({ ...replied(finish), hasOutputCall: true })),
      failed({ mayHaveActed: true }),
      ...[{}, { transient: false }, { tries: 2 }, { retryAfterMs: 90_000 }, { retryAfterMs: 600_001 }].map(failed),
    ],
    rebind: [{ type: 'rebound' }],
    release: [{ type: 'released' }],
    save: [{}, { requests: 0 }, { tokens: 0 }, { toolCorrections: -1 }, { outputCorrections: -1 }].map((change) => ({
      type: 'saved',
      left: left(change),
    })),
    validateOutput: [
      { type: 'output.valid', hasPrompt: true },
      { type: 'output.valid', hasPrompt: false },
      { type: 'output.invalid' },
    ],
    conclude: [{ type: 'concluded' }, { type: 'concluded', mustClose: true }, { type: 'concluded', error: SOME_ERROR }],
    close: [{ type: 'slow' }, { type: 'concluded' }],
  },
  outside,
  key: (snapshot) => {
    const { window, ending, answersInFlight, suspendRequested } = snapshot.context;
    const live = seatsOf(snapshot);
    if (ending) return [ending.status, live.map(({ number }) => number).sort()];
    const seats = live.map(({ number, ticket, status }) => [number, ticket.id, status]);
    const vacant = snapshot.matches('dispatching') && window.vacant;
    return [seats, vacant, queueOf(snapshot).map(({ id }) => id), answersInFlight, suspendRequested];
  },
  alone(machine, log) {
    const call = createMachine({
      context: ({ input }) => input.ticket,
      initial: 'live',
      states: { live: {}, done: { type: 'final' } },
      on: {
        finish: '.done',
        crash: {
          actions: ({ event }) => {
            throw event.error;
          },
        },
        '*': { actions: ({ context, event }) => log(`${event.type} ${context.id}`) },
      },
    });
    return machine.provide({ actors: { call } });
  },
  // The done and error events come from the children themselves.
  deliver(actor, { type, actorId, error }) {
    if (actorId !== undefined)
      actor.getSnapshot().children[actorId].send({ type: type.includes('done') ? 'finish' : 'crash', error });
    return actorId !== undefined;
  },
  laws: {
    'a prepared Run takes up open calls, else an answer that it has, else asks within its limits': (step) => {
      if (!is(step, 'prepared')) return true;
      const { tickets, hasOutput, left } = step.event;
      if (tickets.length > 0) return seatsOf(step.after).length > 0;
      return (
        step.effects.join() ===
        (hasOutput ? 'validateOutput' : left.requests > 0 && left.tokens > 0 ? 'request' : 'save')
      );
    },
    'the calls of a reply start only if it was not filtered, fits the limits and no suspend came first': (step) => {
      if (!is(step, 'replied') || step.event.tickets.length === 0) return true;
      const { finish, tickets, left } = step.event;
      const reasons = {
        content_filter: finish === 'filtered',
        tool_call_limit: tickets.length > left.toolCalls,
        token_limit: left.tokens < 0,
        suspended: step.before.context.suspendRequested,
      };
      const reason = Object.keys(reasons).find((name) => reasons[name]);
      return (
        endingOf(step) === reason &&
        iff(!reason, seatsOf(step.after).length > 0) &&
        iff(step.did('countCalls'), !reason || reason === 'suspended')
      );
    },
    'a reply without calls is the output, unless it was filtered, or is text that was cut off or paused': (step) =>
      implies(
        is(step, 'replied') && step.event.tickets.length === 0,
        (endingOf(step) ?? step.effects.join()) ===
          { stop: 'validateOutput', paused: 'save', cutOff: 'output_cut_off', filtered: 'content_filter' }[
            step.event.hasOutputCall ? 'stop' : step.event.finish
          ],
      ),
    'a slow request is watched for ten minutes of silence': (step) =>
      implies(is(step, 'slow') && wasActive(step), step.timers.silence > 0) &&
      implies(
        is(step, 'request.alive') && step.before.matches({ requesting: 'listening' }),
        step.timers.silence === 600_000 - step.event.silentMs,
      ) &&
      iff(fired(step, 'silence'), step.did('checkSilence')),
    'a transient failure is retried while attempts remain, after the longer of back-off and retry-after': (step) => {
      if (!is(step, 'request.failed')) return true;
      const { transient, mayHaveActed, tries, retryAfterMs, error } = step.event;
      const { attempts, baseDelayMs } = step.before.context.settings;
      if (!transient || mayHaveActed || tries >= attempts || retryAfterMs > 600_000)
        return step.after.context.ending?.error === error;
      return (
        step.timers.backoff === Math.max(baseDelayMs, retryAfterMs) && step.did(`announceRetry ${step.timers.backoff}`)
      );
    },
    'a retry binds again before it asks again': (step) =>
      iff(fired(step, 'backoff'), step.did('rebind')) && implies(is(step, 'rebound'), step.did('request')),
    'after a step, the next request is made unless a limit or a suspend stops it': (step) => {
      if (!is(step, 'saved')) return true;
      const { left } = step.event;
      const reasons = {
        tool_retries_exhausted: left.toolCorrections < 0,
        output_retries_exhausted: left.outputCorrections < 0,
        request_limit: left.requests === 0,
        token_limit: left.tokens === 0,
        suspended: step.before.context.suspendRequested,
      };
      const reason = Object.keys(reasons).find((name) => reasons[name]);
      return endingOf(step) === reason && iff(!reason, step.did('request'));
    },
    'only a valid output with no prompt behind it completes a Run': (step) =>
      iff(endingOf(step) === 'completed', is(step, 'output.valid') && !step.event.hasPrompt) &&
      implies(is(step, 'output.invalid') || step.event.hasPrompt, step.did('save')),

    'no more calls are active than the limit, and an exclusive one is alone': ({ after }) =>
      count(after, 'active') <= after.context.settings.concurrency &&
      implies(
        seatsOf(after).some(({ ticket }) => ticket.traits.exclusive),
        seatsOf(after).length === 1,
      ),
    'no slot stays free while a call could use it': ({ after }) => {
      if (!after.matches('dispatching') || count(after, 'active') === after.context.settings.concurrency) return true;
      const [next] = queueOf(after);
      return (
        count(after, 'ready') === 0 &&
        (!next || [next, ...seatsOf(after).map(({ ticket }) => ticket)].some(({ traits }) => traits.exclusive))
      );
    },
    'a waiting call holds no slot, and is woken only once it has an answer and a slot': (step) => {
      if (!wasActive(step)) return true;
      const status = (snapshot, id) => seatsOf(snapshot).find(({ ticket }) => ticket.id === id)?.status;
      const woken = (id) =>
        ['waiting', 'ready'].includes(status(step.before, id)) && status(step.after, id) === 'active';
      return (
        implies(is(step, 'call.waiting'), status(step.after, step.event.id) === 'waiting') &&
        implies(is(step, 'call.answered'), status(step.after, step.event.id) !== 'waiting') &&
        ['a', 'b', 'x'].every((id) => iff(woken(id), step.did(`wake ${id}`)))
      );
    },
    'a child that ends gives up its seat, and the step is saved when the last has': (step) => {
      if (!fromChild(step, 'done') && !fromChild(step, 'error')) return true;
      const calls = (snapshot) => seatsOf(snapshot).length + queueOf(snapshot).length;
      return (
        calls(step.after) === calls(step.before) - 1 &&
        iff(step.did('save'), calls(step.after) === 0 && !step.after.context.ending)
      );
    },
    'each live call has a seat of its own, and a Run that waits for the model or ends lets go of the rest': (step) => {
      const { after } = step;
      const isTidy = after.matches({ requesting: 'listening' }) || step.did('conclude');
      return (
        seatsOf(after).every(({ number, child }) => after.children[number] === child) &&
        implies(isTidy, !after.context.window.vacant.some((number) => number in after.children))
      );
    },
    'a cancel of one call reaches that call, wherever it is': (step) => {
      if (!is(step, 'cancelCall')) return true;
      const { id } = step.event;
      if (seatsOf(step.before).some(({ ticket }) => ticket.id === id)) return step.effects.join() === `cancel ${id}`;
      const isQueued = (snapshot) => queueOf(snapshot).some((ticket) => ticket.id === id);
      return step.did(isQueued(step.before) ? `dropCall ${id}` : `cancelInside ${id}`) && !isQueued(step.after);
    },
    'a prompt closes the waiting calls and those queued behind them, and no others': (step) => {
      if (!is(step, 'prompt.taken')) return true;
      const waiting = seatsOf(step.before).filter(({ status }) => status === 'waiting');
      const expected = [
        ...queueOf(step.before).map(({ id }) => `dropCall ${id}`),
        ...waiting.map(({ ticket }) => `cancel ${ticket.id}`),
      ];
      return step.effects.join() === (waiting.length > 0 ? expected.join() : '');
    },
    'a Run rests only when every call waits and no answer is on its way, and only if it may stay alive': (step) => {
      const { after } = step;
      const mayStay = after.context.settings.waits && !after.context.suspendRequested;
      if (after.matches('dispatching')) {
        return (
          iff(isBlocked(after), !after.matches({ dispatching: 'running' })) &&
          implies(after.matches({ dispatching: 'paused' }) || step.did('release'), mayStay)
        );
      }
      return implies(
        endingOf(step) === 'suspended' && step.before.matches('dispatching'),
        !mayStay && isBlocked(after),
      );
    },
    'a Run with a lease pauses once it has given it up, and then does not renew it': (step) => {
      const { leaseMs } = step.before.context.settings;
      return (
        iff(step.did('announcePause') && leaseMs, is(step, 'released')) &&
        implies(step.did('release'), leaseMs) &&
        implies(step.did('announcePause'), !step.timers['lease.due']) &&
        implies(!leaseMs, !step.after.matches({ dispatching: 'releasing' }))
      );
    },
    'a lease is renewed three times in its length, until the Run ends': (step) =>
      iff(step.did('renewLease'), is(step, 'lease.due') && wasActive(step)) &&
      implies(
        is(step, 'lease.taken') || step.did('renewLease'),
        step.timers['lease.due'] === step.before.context.settings.leaseMs / 3,
      ),
    'answers and prompts are taken until the Run ends, and answers are counted in and out': (step) => {
      const change = step.after.context.answersInFlight - step.before.context.answersInFlight;
      return (
        iff(step.did('takeAnswer'), is(step, ...ANSWERS) && wasActive(step)) &&
        iff(step.did('takePrompt'), is(step, 'steer') && wasActive(step)) &&
        change === Number(step.did('takeAnswer')) - Number(is(step, 'answer.handled'))
      );
    },
    'a suspend is remembered': (step) => implies(is(step, 'suspend'), step.after.context.suspendRequested),

    'a cancel, a fault or a crashed child ends the Run, and the first ending stands': (step) => {
      if (!wasActive(step))
        return step.after.context.ending === step.before.context.ending || (is(step, 'concluded') && step.event.error);
      return (
        iff(is(step, 'cancel'), endingOf(step) === 'cancelled') &&
        implies(is(step, 'fault') || fromChild(step, 'error'), endingOf(step) === 'failed')
      );
    },
    'an ending aborts work in flight and stops every child, parking them only to suspend': (step) => {
      const verb = endingOf(step) === 'suspended' ? 'park' : 'cancel';
      return (
        iff(endingOf(step), step.did('abort')) &&
        implies(
          endingOf(step),
          seatsOf(step.after).every(({ ticket }) => step.did(`${verb} ${ticket.id}`)),
        )
      );
    },
    'the Thread is saved once, as soon as no child is left': (step) =>
      iff(
        step.did('conclude'),
        step.after.context.ending &&
          seatsOf(step.after).length === 0 &&
          !step.earlier.some((effect) => effect.startsWith('conclude')),
      ),
    'a last write that fails fails the Run': (step) =>
      implies(
        is(step, 'concluded') && step.event.error,
        step.after.context.ending?.error === step.event.error && step.did('close failed'),
      ),
    'what was opened is closed, for five seconds at most': (step) =>
      iff(step.did('close'), is(step, 'concluded') && (step.event.mustClose || step.event.error)) &&
      implies(is(step, 'slow') && !wasActive(step), step.timers.closeLimit === 5000),
    'a Run that has nothing more to close is over, in the state of its ending and with no timer': (step) => {
      const isOver = (is(step, 'concluded') && !step.did('close')) || fired(step, 'closeLimit');
      return (
        iff(isOver, step.after.status === 'done') &&
        implies(isOver, step.after.value === step.after.context.ending?.status && Object.keys(step.timers).length === 0)
      );
    },
  },
};
