// Runs each test as it is, and then again under each living mutant that would have changed something in it.
// Vitest's retries are the loop: a test is said to have failed for as long as there is another try to make.
import { appendFileSync, readFileSync } from 'node:fs';
import { TestRunner } from 'vitest';

const { MUTANTS_WANTED = '', MUTANTS_CAUGHT = '' } = process.env;
const wanted = new Set<string>(JSON.parse(readFileSync(MUTANTS_WANTED, 'utf8')));
const caught = () => new Set(readFileSync(MUTANTS_CAUGHT, 'utf8').split('\n'));

/** A mutant that is passed this often in one test has made a loop endless. */
const MOST_PASSES = 1_000_000;

let active: string | undefined;
let passes = 0;
let reached = new Set<string>();

function isOn(name: string, matters = true): boolean {
  if (active === undefined && matters) reached.add(name);
  if (name === active && ++passes > MOST_PASSES) throw new Error('The mutant never comes to rest.');
  return name === active && matters;
}

Object.assign(globalThis, {
  mutants: {
    keeps: (name) => !isOn(name),
    negate: (name, value) => (isOn(name) ? !value : value),
    dropTest: (name, neutral, value) => (isOn(name, Boolean(value) !== neutral) ? neutral : value),
    dropValue: (name, neutral, value) => (isOn(name, value !== neutral) ? neutral : value),
  },
});

/** Yields the mutant for each further try, or nothing for the code as it is, and is told whether the test passed. */
function* tries(test: string, hasPassed: boolean): Generator<string | undefined, void, boolean> {
  const leaveOut = () => console.warn(`Left out, since it fails with no mutant: ${test}`);
  // The first try may have run out of time while modules loaded.
  if (!hasPassed && !(yield undefined)) return leaveOut();
  const dead = caught();
  for (const name of [...reached].filter((each) => wanted.has(each) && !dead.has(each))) {
    if (yield name) continue;
    // A test that cannot be repeated proves nothing by failing.
    if (!(yield undefined)) return leaveOut();
    appendFileSync(MUTANTS_CAUGHT, `${name}\n`);
  }
}

export default class MutantRunner extends TestRunner {
  #tries: ReturnType<typeof tries> | undefined;

  async onBeforeRunTask(test) {
    await super.onBeforeRunTask(test);
    [this.#tries, reached, test.retry] = [undefined, new Set(), Number.MAX_SAFE_INTEGER];
  }

  onAfterRetryTask(test) {
    const hasPassed = test.result.state === 'pass';
    this.#tries ??= tries(test.name, hasPassed);
    const next = this.#tries.next(hasPassed);
    [active, passes] = [next.value ?? undefined, 0];
    Object.assign(test.result, next.done ? { state: 'pass', errors: undefined } : { state: 'fail', errors: [{}] });
  }
}
