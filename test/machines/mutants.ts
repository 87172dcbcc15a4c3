// Negates each guard and removes each transition of the two machines in turn. A mutant counts as caught only if it
// breaks a law: a transition that is merely left untaken does not. An argument picks the mutants whose name holds it.
import { describeTransition, runMachine, toolCallMachine } from 'runchart/machines';
import { createMachine } from 'xstate';
import { callSubject } from './call-laws.ts';
import { checkPaths, judgeOf } from './paths.ts';
import { runSubject } from './run-subject.ts';

/** Each place in a state's config that holds transitions: a path of keys, and what XState made of them. */
function* slotsOf(node, path: string[] = []) {
  const { on = {}, after = {}, always } = node.config;
  for (const type of Object.keys(on)) yield { slot: [...path, 'on', type], built: node.transitions.get(type) };
  for (const name of Object.keys(after))
    yield { slot: [...path, 'after', name], built: node.transitions.get(`xstate.after.${name}.${node.id}`) };
  if (always) yield { slot: [...path, 'always'], built: node.always };
  for (const [key, child] of Object.entries(node.states)) yield* slotsOf(child, [...path, 'states', key]);
}

function replaced(node, [key, ...rest]: string[], transitions: unknown[]) {
  const copy = { ...node, [key]: rest.length > 0 ? replaced(node[key], rest, transitions) : transitions };
  if (copy[key].length === 0) delete copy[key];
  return copy;
}

function* mutantsOf({ root, config, implementations }) {
  for (const { slot, built } of slotsOf(root)) {
    const transitions = [slot.reduce((node, key) => node[key], config)].flat();
    for (const [index, { guard }] of transitions.entries()) {
      const { id } = describeTransition(built[index]);
      const build = (changed: unknown[], guards = {}) =>
        createMachine(
          { ...replaced(config, slot, changed), options: { maxIterations: 100 } },
          { ...implementations, guards: { ...implementations.guards, ...guards } },
        );
      yield { name: `remove ${id}`, id, machine: build(transitions.toSpliced(index, 1)) };
      if (!guard) continue;
      const negated = (args) => !implementations.guards[guard](args);
      const changed = transitions.with(index, { ...transitions[index], guard: 'negated' });
      yield { name: `negate ${id}`, id, machine: build(changed, { negated }) };
    }
  }
}

/** The paths that took the changed transition are tried first. Only if they break no law are the mutant's own made. */
function killerOf({ id, machine }, subject, paths): string | undefined {
  const judge = judgeOf(machine, subject);
  for (const path of paths) {
    const broken = path.taken.includes(id) && judge(path).broken;
    if (broken) return broken;
  }
  try {
    return checkPaths(machine, subject).broken;
  } catch (error) {
    if (/Infinite loop/.test(error.message)) return 'it never comes to rest';
    throw error;
  }
}

const [wanted = ''] = process.argv.slice(2);
let [caught, survived] = [0, 0];
for (const [production, subject] of [
  [toolCallMachine, callSubject],
  [runMachine, runSubject],
]) {
  const mutants = [...mutantsOf(production)].filter(({ name }) => name.includes(wanted));
  if (mutants.length === 0) continue;
  const { broken, paths } = checkPaths(production, subject);
  if (broken) throw new Error(`The ${production.id} machine breaks a law as it is: ${broken}`);
  for (const mutant of mutants) {
    const killer = killerOf(mutant, subject, paths)?.split('\n')[0];
    console.log(killer ? `caught    ${mutant.name}: ${killer}` : `SURVIVED  ${mutant.name}`);
    if (killer) caught++;
    else survived++;
  }
}
console.log(`mutants: ${caught} passed, ${survived} failed`);
process.exitCode = survived > 0 || caught === 0 ? 1 : 0;
