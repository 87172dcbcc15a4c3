import { isThenable } from '../base/awaitable.ts';
import { RunchartError } from '../base/errors.ts';
import { brief } from './explorer/names.ts';
import { followTasks, type Held, outcomeOf, type Task } from './explorer/task.ts';

type Method = (...args: unknown[]) => unknown;

const isAsync = (value: unknown): boolean =>
  typeof value === 'function' && Reflect.get(value, Symbol.toStringTag) === 'AsyncFunction';

/** Whether an object is a part of a service, such as `stripe.charges`, as opposed to data. */
function hasAsyncMethod(value: unknown, depth = 3): value is object {
  if (typeof value !== 'object' || value === null || Array.isArray(value) || depth === 0) return false;
  const members = [value, Object.getPrototypeOf(value) ?? {}].flatMap((each) =>
    Object.values(Object.getOwnPropertyDescriptors(each)),
  );
  return members.some((member) => isAsync(member.value) || hasAsyncMethod(member.value, depth - 1));
}

function hold(task: Task, what: string, work: () => unknown, hasBegun: boolean): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const held: Held = {
      what,
      state: 'waiting',
      perform() {
        held.state = 'running';
        // Whatever the fake itself calls is part of this one effect.
        outcomeOf(() => followTasks().exit(work)).then((given) => Object.assign(held, { state: given }));
      },
      reply(given) {
        task.held.delete(held);
        if ('value' in given) resolve(given.value);
        else reject(given.error);
      },
    };
    task.held.add(held);
    if (hasBegun) held.perform();
  });
}

function callThrough(method: Method, owner: unknown, name: string, args: unknown[]): unknown {
  const tasks = followTasks();
  const task = tasks.getStore();
  const work = (): unknown => Reflect.apply(method, owner, args);
  if (task?.state !== 'running') return work();
  const what = `${name}(${args.map(brief).join(', ')})`;
  if (isAsync(method)) return hold(task, what, work, false);
  // Only its result shows that a plain function is async, and by then it has begun.
  const result = tasks.exit(work);
  return isThenable(result) ? hold(task, what, () => result, true) : result;
}

function gated<Fake extends object>(fake: Fake, path: string): Fake {
  return new Proxy(fake, {
    apply: (method, owner, args) =>
      callThrough(method as Method, owner, path || (method as Method).name || 'the fake', args),
    get(target, key) {
      const member: unknown = Reflect.get(target, key);
      const name = `${path}${path && '.'}${String(key)}`;
      if (typeof target === 'function' || key === 'constructor') return member;
      if (typeof member !== 'function') return hasAsyncMethod(member) ? gated(member, name) : member;
      return new Proxy(member, { apply: (method, _, args) => callThrough(method as Method, target, name, args) });
    },
    set: (target, key, value) => Reflect.set(target, key, value),
  });
}

/**
 * Makes each async call to a fake a point where anything else may happen first: other work, a crash before or after
 * its effect, or the loss of the call or of its reply. Outside `explore`, `walk` and `replay`, calls pass straight through.
 *
 * @example
 * const bank = gate(fakeBank);
 * const refund = tool({ ...described, execute: ({ amount }) => bank.pay(amount) });
 */
export function gate<Fake extends object>(fake: Fake): Fake {
  if (Object(fake) !== fake)
    throw new RunchartError(
      'invalid_input',
      'gate() takes a fake: an object with async methods, or an async function.',
    );
  followTasks();
  // A proxy must give a frozen object's own members back unchanged, so it stands in front of an heir of that.
  return gated(Object.isFrozen(fake) && typeof fake !== 'function' ? Object.create(fake) : fake, '');
}
