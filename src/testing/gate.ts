import { isThenable } from '../base/awaitable.ts';
import { RunchartError } from '../base/errors.ts';
import { brief } from './explorer/names.ts';
import { followTasks, type Held, outcomeOf, type Task } from './explorer/task.ts';

type Method = (...args: unknown[]) => unknown;

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

/** Whether a value is a part of a service, such as `stripe.charges` or a connection, as opposed to data. */
function isService(value: unknown, depth = 3): value is object {
  if (typeof value !== 'object' || value === null || depth === 0) return false;
  const holdsOne = (items: Iterable<unknown>): boolean => [...items].some((item) => isService(item, depth - 1));
  if (Array.isArray(value) || value instanceof Map) return holdsOne(value.values());
  if (tagOf(value) !== 'Object') return tagOf(value) === 'AsyncGenerator';
  const members: unknown[] = [];
  for (let each = value; each && each !== Object.prototype; each = Object.getPrototypeOf(each))
    for (const [key, member] of Object.entries(Object.getOwnPropertyDescriptors(each)))
      if (key !== 'constructor') members.push(member.value);
  return members.some((member) => typeof member === 'function') || holdsOne(members);
}

/** A part has one gate, so that it can be compared, and the fake is handed back its own object. */
const gates = new WeakMap<object, object>();
const behind = new WeakMap<object, object>();

const reached = (value: unknown, name: string): unknown =>
  isService(value) && !behind.has(value) ? gated(value, name) : value;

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

function callThrough(method: Method, owner: unknown, name: string, given: unknown[]): unknown {
  const tasks = followTasks();
  const task = tasks.getStore();
  const args = given.map((each) => behind.get(each as object) ?? each);
  const work = (): unknown => Reflect.apply(method, owner, args);
  const part = (value: unknown): unknown => reached(value, `${name}()`);
  const what = (): string => `${name}(${args.map(brief).join(', ')})`;
  const isHeld = task?.state === 'running';
  const isAsync = tagOf(method) === 'AsyncFunction' || (tagOf(owner) === 'AsyncGenerator' && method.name === 'next');
  if (isHeld && isAsync) return hold(task, what(), work, false).then(part);
  // Only its result shows that a plain function is async, and by then it has begun.
  const result = isHeld ? tasks.exit(work) : work();
  if (!isThenable(result)) return part(result);
  if (isHeld) return hold(task, what(), () => result, true).then(part);
  return result instanceof Promise ? result.then(part) : result;
}

function gated<Fake extends object>(fake: Fake, path: string): Fake {
  if (gates.has(fake)) return gates.get(fake) as Fake;
  // A proxy must give a frozen object's own members back unchanged, so it stands in front of an heir of that.
  const front: Fake = Object.isFrozen(fake) && typeof fake !== 'function' ? Object.create(fake) : fake;
  const proxy = new Proxy(front, {
    apply: (method, owner, args) =>
      callThrough(method as Method, owner, path || (method as Method).name || 'the fake', args),
    get(_, key) {
      const member: unknown = Reflect.get(fake, key);
      const name = `${path}${path && '.'}${String(key)}`;
      if (typeof fake === 'function' || key === 'constructor') return member;
      if (typeof member !== 'function') return reached(member, name);
      // An array's own methods then come to its items through this gate.
      if (Array.isArray(fake)) return member;
      return new Proxy(member, { apply: (method, _, args) => callThrough(method as Method, fake, name, args) });
    },
    set: (_, key, value) => Reflect.set(fake, key, behind.get(value) ?? value),
  });
  gates.set(fake, proxy);
  behind.set(proxy, fake);
  return proxy;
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
  return behind.has(fake) ? fake : gated(fake, '');
}
