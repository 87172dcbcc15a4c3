// Negates each guard and removes each transition of the two machines in turn. Paths are generated afresh from each
// mutant, and a mutant counts as caught only if it breaks a law: a transition that is merely left untaken does not.
import { runMachine, toolCallMachine } from 'runchart/machines';
import { createMachine } from 'xstate';
import { callSubject } from './call-laws.ts';
import { checkPaths } from './paths.ts';
import { runSubject } from './run-laws.ts';

/** Each place in a state's config that holds transitions, as a path of keys. */
function* slotsOf(state, path: string[] = []): Generator<string[]> {
  for (const kind of ['on', 'after']) for (const key of Object.keys(state[kind] ?? {})) yield [...path, kind, key];
  if (state.always) yield [...path, 'always'];
  for (const [key, child] of Object.entries(state.states ?? {})) yield* slotsOf(child, [...path, 'states', key]);
}

function replaced(node, [key, ...rest]: string[], transitions: unknown[]) {
  const copy = { ...node, [key]: rest.length > 0 ? replaced(node[key], rest, transitions) : transitions };
  if (copy[key].length === 0) delete copy[key];
  return copy;
}

function* mutantsOf({ config, implementations }) {
  for (const slot of slotsOf(config)) {
    const transitions = [slot.reduce((node, key) => node[key], config)].flat();
    for (const [index, { guard }] of transitions.entries()) {
      const name = `${config.id} ${slot.filter((key) => key !== 'states').join(' ')}${guard ? ` [${guard}]` : ''}`;
      const build = (changed: unknown[], guards = {}) =>
        createMachine(
          { ...replaced(config, slot, changed), options: { maxIterations: 100 } },
          { ...implementations, guards: { ...implementations.guards, ...guards } },
        );
      yield { name: `remove ${name}`, machine: build(transitions.toSpliced(index, 1)) };
      if (!guard) continue;
      const negated = (args) => !implementations.guards[guard](args);
      yield {
        name: `negate ${name}`,
        machine: build(transitions.with(index, { ...transitions[index], guard: 'negated' }), { negated }),
      };
    }
  }
}

function killerOf(machine, subject): string | undefined {
  try {
    return checkPaths(machine, subject).broken?.split('\n')[0];
  } catch (error) {
    if (/Infinite loop|Traversal limit/.test(error.message)) return 'it never comes to rest';
    throw error;
  }
}

let [caught, survived] = [0, 0];
for (const [production, subject] of [
  [toolCallMachine, callSubject],
  [runMachine, runSubject],
]) {
  const fault = killerOf(production, subject);
  if (fault) throw new Error(`The ${production.id} machine breaks a law as it is: ${fault}`);
  for (const { name, machine } of mutantsOf(production)) {
    const killer = killerOf(machine, subject);
    console.log(killer ? `caught    ${name}: ${killer}` : `SURVIVED  ${name}`);
    if (killer) caught++;
    else survived++;
  }
}
console.log(`mutants: ${caught} passed, ${survived} failed`);
process.exitCode = survived > 0 ? 1 : 0;
