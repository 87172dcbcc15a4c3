import type { Answer, RunResult } from 'runchart';
import { beforeAll, describe, expect, test } from 'vitest';
import { spawnProcess } from '../stores/fixtures/processes.ts';
import { scratchFiles } from '../stores/fixtures/scratch.ts';
import { text } from '../support/agents.ts';
import { approve, deny, refusal, resolve, resume } from '../support/runs.ts';
import { lost } from './fixtures/parts.ts';
import { claimBeside, ranIn, till } from './fixtures/till.ts';

const TILL = new URL('./fixtures/till-process.ts', import.meta.url);
const NODE = [process.execPath, '--import', 'tsx', '--conditions=runchart-source'];
const REFUSED = { code: 'store_required', message: text(/^(?=.*\bclaim\b)(?=.*\bstore\b)/s) };
const newFile = scratchFiles();

/** Starts `count` fresh processes, lets them all make these Runs at one moment, and gives the results. */
async function elsewhere(count: number, job: { ledger: string; claims?: boolean; runs: object[] }) {
  const processes = Array.from({ length: count }, () => spawnProcess(TILL, job, NODE));
  try {
    await Promise.all(processes.map((each) => each.next()));
    for (const { child } of processes) child.stdin?.write('go');
    const results: RunResult[] = [];
    for (const each of processes) for (const _ of job.runs) results.push((await each.next()) as RunResult);
    return results;
  } finally {
    for (const { child } of processes) child.kill('SIGKILL');
  }
}

const endings = (results: RunResult[]) => results.map(({ status, error }) => error?.code ?? status).sort();
const yes = ({ pending }: RunResult<unknown>): Answer[] =>
  pending.map((call) => (call.kind === 'client' ? resolve(call, 'Oslo') : approve(call)));
const no = ({ pending }: RunResult<unknown>): Answer[] => pending.map((call) => deny(call));

describe('two fresh processes that resume one saved pause', () => {
  test.each([
    { claims: false, ended: ['store_required', 'store_required'], ran: [] },
    { claims: true, ended: ['completed', 'conflict'], ran: ['pay'] },
  ])('end as $ended when claim is $claims', async ({ claims, ended, ran }) => {
    const ledger = newFile();
    const paused = await till(ledger).run('pay');
    const runs = [{ input: { answers: yes(paused) }, state: paused.state }];
    expect([endings(await elsewhere(2, { ledger, claims, runs })), ranIn(ledger)]).toEqual([ended, ran]);
  });
});

test('the process that made a pause resumes it with no claim, once', async () => {
  const ledger = newFile();
  const paused = await till(ledger).run('pay then mail');
  expect((await resume(till(ledger), paused, yes(paused))).status).toBe('completed');
  expect((await refusal(resume(till(ledger), paused, yes(paused)))).code).toBe('conflict');
  expect(ranIn(ledger)).toEqual(['pay', 'mail']);
});

test('the process that made a pause claims it too, so that no other can resume it afterwards', async () => {
  const ledger = newFile();
  const agent = till(ledger, { claim: claimBeside(ledger) });
  const paused = await agent.run('pay');
  await resume(agent, paused, yes(paused));
  const runs = [{ input: { answers: yes(paused) }, state: paused.state }];
  expect([endings(await elsewhere(1, { ledger, claims: true, runs })), ranIn(ledger)]).toEqual([['conflict'], ['pay']]);
});

describe('a pause that another process made', () => {
  const saved = new Map<string, RunResult>();
  const scripts = new Map<string, string>();
  beforeAll(async () => {
    const results = await elsewhere(1, { ledger: newFile(), runs: [...scripts.values()].map((input) => ({ input })) });
    for (const [index, name] of [...scripts.keys()].entries()) saved.set(name, results[index] as RunResult);
  }, 60_000);

  /** A test with a pause of its own, since this process remembers which ones it has resumed. */
  function withPause(name: string, script: string, body: (paused: RunResult, ledger: string) => Promise<void>): void {
    scripts.set(name, script);
    test(name, () => body(saved.get(name) as RunResult, newFile()));
  }

  for (const [what, script, answer, ran] of [
    ['an approved call', 'pay', yes, ['pay']],
    ['an approved call beside a keyed one', 'charge,pay', yes, ['charge', 'pay']],
    ['a call inside a sub-agent', 'clerk', yes, ['pay']],
    ['a call that a denied one held back', 'migrate,mail', no, ['mail']],
  ] as const) {
    withPause(`is refused if ${what} would start, and goes on with claim`, script, async (paused, ledger) => {
      expect(await refusal(resume(till(ledger), paused, answer(paused)))).toMatchObject(REFUSED);
      expect(ranIn(ledger)).toEqual([]);
      const result = await resume(till(ledger, { claim: claimBeside(ledger) }), paused, answer(paused));
      expect([result.status, ranIn(ledger).sort()]).toEqual(['completed', ran]);
    });
  }

  for (const [what, script, answer, ran] of [
    ['a denial', 'pay', no, []],
    ['a keyed call', 'charge', yes, ['charge']],
    ['a read-only call', 'peek', yes, ['peek']],
    ["a client's result and later reads", 'locate then look', yes, ['look']],
  ] as const) {
    withPause(`goes on with ${what}`, script, async (paused, ledger) => {
      expect([(await resume(till(ledger), paused, answer(paused))).status, ranIn(ledger)]).toEqual(['completed', ran]);
    });
  }

  for (const [what, script, answer, ran] of [
    ["acts after a client's result", 'locate then mail', yes, []],
    ['acts after a denial and a read', 'pay then look then mail', no, ['look']],
    ['makes a keyed call, whose key each process would choose anew', 'charge then bill', yes, ['charge']],
  ] as const) {
    withPause(`fails if a later reply ${what}`, script, async (paused, ledger) => {
      expect(await resume(till(ledger), paused, answer(paused))).toMatchObject({ status: 'failed', error: REFUSED });
      expect(ranIn(ledger)).toEqual(ran);
    });
  }

  withPause("does not become this process's own by being opened here", 'pay', async (paused, ledger) => {
    const opened = await resume(till(ledger), paused, []);
    expect(await refusal(resume(till(ledger), opened, yes(opened)))).toMatchObject(REFUSED);
    expect(ranIn(ledger)).toEqual([]);
  });

  withPause('is closed by a new prompt, whose turn may act', 'pay then mail', async ({ state }, ledger) => {
    expect([(await till(ledger).run('Mail instead.', { state })).status, ranIn(ledger)]).toEqual([
      'completed',
      ['mail'],
    ]);
  });

  withPause('is unlike a finished turn, after which a prompt may act', 'stop then mail', async ({ state }, ledger) => {
    expect([(await till(ledger).run('Mail.', { state })).status, ranIn(ledger)]).toEqual(['completed', ['mail']]);
  });

  withPause('takes its answers one at a time with a claim that is not async', 'pay,migrate', async (paused, ledger) => {
    const keys = new Set<string>();
    const agent = till(ledger, { claim: (key) => keys.size < keys.add(key).size });
    const half = await resume(agent, paused, yes(paused).slice(0, 1));
    expect([(await resume(agent, half, yes(half))).status, ranIn(ledger)]).toEqual(['completed', ['pay', 'migrate']]);
  });

  withPause('is a conflict if claim says no', 'pay', async (paused, ledger) => {
    const refused = await refusal(resume(till(ledger, { claim: async () => false }), paused, yes(paused)));
    expect([refused.code, ranIn(ledger)]).toEqual(['conflict', []]);
  });

  withPause('starts nothing if claim throws, and can be resumed once it works', 'pay', async (paused, ledger) => {
    await refusal(resume(till(ledger, { claim: lost }), paused, yes(paused)).then((result) => result.outputOrThrow()));
    expect(ranIn(ledger)).toEqual([]);
    await resume(till(ledger, { claim: claimBeside(ledger) }), paused, yes(paused));
    expect(ranIn(ledger)).toEqual(['pay']);
  });
});
