// Keeps two workers at orders and kills them, while this process places the orders, answers, cancels and judges.
// The seed fixes the orders and the moments. Which order a worker has at its moment is up to the operating system.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import type { Answer, RunchartError, ThreadSummary } from 'runchart';
import { type Picker, picker } from '../picker.ts';
import { judge } from './judge.ts';
import { effectsOf, type Flaw, GUARDS, MOMENTS, type Order, STEPS, shopAgent, storeAt } from './shop.ts';

const ORDERS_AT_ONCE = 16;
const PATIENCE_MS = 60_000;

/** One file starts several times as fast as the modules that it is made of. */
export async function bundleWorker(folder: string): Promise<string> {
  await build({
    entryPoints: ['test/durable/kills/worker.ts'],
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    // What is loaded on demand stays out of it.
    splitting: true,
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    conditions: ['runchart-source'],
    external: ['better-sqlite3', 'pg-native'],
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
  symlinkSync(realpathSync('node_modules'), join(folder, 'node_modules'));
  return join(folder, 'worker.mjs');
}

export interface Trial {
  readonly worker: string;
  readonly database: string;
  /** A folder to make. */
  readonly ledger: string;
  readonly kills: number;
  readonly seed: number;
  /** The trial stops as soon as it has found this problem. */
  readonly planted?: { readonly flaw: Flaw; readonly problem: string };
  onKill?(report: Report): void;
}

export interface Report {
  kills: number;
  /** How many kills there were at each moment, and how many orders ended in each way. */
  readonly counts: Record<string, number>;
  readonly problems: string[];
}

function planOrder(pick: Picker) {
  const order: Order = {
    guards: STEPS.map(() => pick(GUARDS)),
    isSideBySide: pick([false, true]),
    isShippable: pick([true, true, true, false]),
  };
  return {
    order,
    owner: pick(['customer', 'customer', undefined]),
    reply: pick(['approve', 'approve', 'approve', 'deny', 'cancel'] as const),
    cancelAt: Date.now() + pick([300, 600, 1200, 2400, ...Array(12).fill(Infinity)]),
    /** Whether the host looks up what is unknown in the ledger. The order must then end done or undone. */
    settles: pick([false, true]),
    wasApproved: false,
    mayFail: !order.isShippable,
    isBusy: false,
  };
}

export async function runTrial({ worker, database, ledger, kills, seed, planted, onKill }: Trial): Promise<Report> {
  mkdirSync(ledger);
  const setting = { database, ledger, flaw: planted?.flaw };
  const store = storeAt(database);
  const agent = shopAgent(setting, store);
  const report: Report = { kills: 0, counts: {}, problems: [] };
  const count = (what: string) => {
    report.counts[what] = (report.counts[what] ?? 0) + 1;
  };
  const open = new Map<string, ReturnType<typeof planOrder>>();
  const over = new AbortController();
  const [pickDoom, pickPlan] = [picker(seed), picker(seed + 1)];
  const env = { ...process.env, NODE_COMPILE_CACHE: `${worker}.cache` };
  let doomed = 0;

  async function keepWorker(): Promise<void> {
    while (!over.signal.aborted) {
      const doom = doomed++ < kills ? { moment: pickDoom(MOMENTS), count: 1 } : undefined;
      if (doom?.moment.endsWith('write')) doom.count = pickDoom([1, 2, 3, 4, 5, 7, 9]);
      const child = spawn(process.execPath, ['--no-opt', worker, JSON.stringify({ setting, doom })], { env });
      const kill = () => child.kill('SIGKILL');
      over.signal.addEventListener('abort', kill);
      child.stdout.on('data', kill);
      child.stderr.on(
        'data',
        (text) => /ExperimentalWarning/.test(text) || report.problems.push(`A worker said: ${text}`),
      );
      const [code, signal] = await once(child, 'close');
      over.signal.removeEventListener('abort', kill);
      if (over.signal.aborted) return;
      if (!doom || signal !== 'SIGKILL') throw new Error(`A worker ended with ${signal ?? code}. ${report.problems}`);
      report.kills++;
      count(`killed ${doom.moment}`);
      onKill?.(report);
    }
  }

  async function attend({ threadId, status, pending, updatedAt }: ThreadSummary, isDue: boolean): Promise<void> {
    const plan = open.get(threadId) as ReturnType<typeof planOrder>;
    const caller = { owner: plan.owner };
    const question = pending.find(({ kind }) => kind === 'approval');
    const isStranded = Date.now() - updatedAt > PATIENCE_MS;
    if (Date.now() > plan.cancelAt || (question && plan.reply === 'cancel' && !isStranded)) {
      Object.assign(plan, { cancelAt: Infinity, mayFail: true });
      count(`cancels of a ${status} Thread`);
      return agent.cancel(threadId, caller);
    }
    if (question && plan.reply !== 'cancel' && !isStranded) {
      plan[plan.reply === 'approve' ? 'wasApproved' : 'mayFail'] = true;
      return void (await agent.answer(threadId, [{ type: plan.reply, id: question.id }], caller));
    }
    if (!isStranded && (isDue || ['running', 'suspended'].includes(status))) return;

    const thread = await store.get(threadId);
    if (!thread || (thread.updatedAt !== updatedAt && !isStranded)) return;
    const effects = effectsOf(ledger, threadId).map(({ what }) => what);
    const { ending, problems } = judge({ ...plan, thread, effects });
    if (isStranded) problems.push('it is stranded');
    if (ending === 'unknown' && plan.settles && problems.length === 0) {
      const answers = thread.unknown.map(({ id, step = '' }): Answer => {
        // The host finishes a lost undo by hand.
        if (step.startsWith('undo') && !effects.includes(step))
          writeFileSync(join(ledger, threadId), `${JSON.stringify({ what: step, key: id })}\n`, { flag: 'a' });
        if (step.startsWith('undo') || effects.includes(step)) return { type: 'resolve', id, value: step };
        plan.mayFail = true;
        return { type: 'reject', id, message: 'The ledger does not have it.' };
      });
      count('settlements');
      return void (await agent.answer(threadId, answers, caller));
    }
    count(`orders ${ending}`);
    for (const { step = '' } of thread.unknown) {
      const guard = plan.order.guards[STEPS.indexOf(step as never)] ?? 'undo';
      count(`unknown ${guard} steps, ${thread.status}`);
    }
    open.delete(threadId);
    if (problems.length > 0) {
      const journal = [];
      for await (const entry of store.journal(threadId)) journal.push(JSON.stringify(entry));
      writeFileSync(join(ledger, `${threadId}.journal`), journal.join('\n'));
      report.problems.push(`${threadId}: ${problems.join(', and ')}. The ledger has: ${effects.join(', ')}.`);
    } else rmSync(join(ledger, threadId));
    await store.delete(threadId);
  }

  async function keepShop(): Promise<void> {
    const attending = new Set<Promise<unknown>>();
    for (let placed = 0; report.kills < kills || open.size > 0; await sleep(100)) {
      if (over.signal.aborted || (planted && report.problems.join().includes(planted.problem))) break;
      while (report.kills < kills && open.size < ORDERS_AT_ONCE) {
        const [threadId, plan] = [`order-${placed++}`, planOrder(pickPlan)];
        writeFileSync(join(ledger, threadId), '');
        open.set(threadId, plan);
        await agent.answer(threadId, [], { prompt: JSON.stringify(plan.order), owner: plan.owner });
      }
      const idle = new Map([...open].filter(([, { isBusy }]) => !isBusy));
      for (const due of [false, true]) {
        for (const row of (await store.list({ due })).threads) {
          const plan = idle.get(row.threadId);
          if (!plan || !idle.delete(row.threadId)) continue;
          plan.isBusy = true;
          const attended = attend(row, due)
            // The question may be closed by a cancel that was on its way.
            .catch(
              (error: RunchartError) =>
                error.code === 'unknown_call' || report.problems.push(`${row.threadId}: ${error.stack}`),
            )
            .finally(() => attending.delete(attended) && Object.assign(plan, { isBusy: false }));
          attending.add(attended);
        }
      }
    }
    await Promise.all(attending);
  }

  await store.list();
  const parts = [keepShop(), keepWorker(), keepWorker()];
  try {
    await Promise.race(parts);
  } finally {
    over.abort();
    await Promise.allSettled(parts);
    await store.close();
  }
  return report;
}
