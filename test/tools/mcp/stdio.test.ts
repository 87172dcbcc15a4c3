import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Run } from 'runchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { calling, isAlive, raw, server } from './harness.ts';

async function firstProgress(run: Run<unknown>) {
  const events = run[Symbol.asyncIterator]();
  for (;;) {
    const { value, done } = await events.next();
    if (done) throw new Error('The Run ended with no progress.');
    if (value.type === 'call-progress') return value;
  }
}

test('Runs share one process, which close() ends for good', async () => {
  const shared = raw([['pid']]);
  const { agent } = calling([[['s__pid']]], { capabilities: [shared] });
  const [a, b] = (await Promise.all([agent.run('go'), agent.run('go')])).map(({ calls }) => calls[0]?.value);
  expect([a, isAlive(a)]).toEqual([b, true]);
  await shared.close();
  expect(isAlive(a)).toBe(false);
  expect((await agent.run('go')).error?.message).toMatch(/has been closed/);
});

test("with session: 'run', each Run has a process that is gone when it ends", async () => {
  const { agent } = calling([[['s__pid']]], { capabilities: [raw([['pid']], { session: 'run' })] });
  const pids = (await Promise.all([agent.run('go'), agent.run('go')])).map(({ calls }) => calls[0]?.value);
  expect(new Set(pids).size).toBe(2);
  expect(pids.map(isAlive)).toEqual([false, false]);
});

test.each([
  [undefined, 3],
  ['shared', 1],
] as const)('with session: %s, a Run with no identity and two with one use %i processes', async (session, count) => {
  const { agent } = calling([[['s__pid']]], { capabilities: [raw([['pid']], { session })] });
  const pids = new Set();
  for (const identity of [undefined, 'a', 'b']) {
    pids.add((await agent.run('go', { bindings: { identity } })).calls[0]?.value);
  }
  expect([pids.size, [...pids].filter(isAlive).length]).toEqual([count, 1]);
});

test('a server gets the variables that it is given, and no secret of the host', async () => {
  vi.stubEnv('HOST_SECRET', 'secret');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { agent } = calling([[['s__env']]], { capabilities: [raw([['env']], { env: { GIVEN: 'yes' } })] });
  const env = (await agent.run('go')).calls[0]?.value;
  expect(env).toHaveProperty('GIVEN', 'yes');
  expect(env).not.toHaveProperty('HOST_SECRET');
});

test('a server that exits in a call leaves it unknown, and is started again', async () => {
  const { agent } = calling([[['s__pid']], [['s__exit']], [['s__pid']]], { capabilities: [raw([['pid', 'exit']])] });
  const { calls, status, unknown } = await agent.run('go');
  expect([status, ...calls.map(({ outcome }) => outcome)]).toEqual(['completed', 'ok', 'unknown', 'ok']);
  expect(calls[2]?.value).not.toBe(calls[0]?.value);
  expect(unknown).toHaveLength(1);
});

test('a command that does not start fails the Run before any request', async () => {
  const { agent, model } = calling([], {
    capabilities: [server({ id: 's', command: join(import.meta.dirname, 'absent') })],
  });
  const { status, error } = await agent.run('go');
  expect([status, model.requests.length]).toEqual(['failed', 0]);
  expect(error?.message).toMatch(/MCP server 's' cannot be used: .*ENOENT/);
});

test('cancelling a Run ends its server, even one that never answered the handshake', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'runchart-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const script = `fs.writeFileSync('pid', String(process.pid)); process.stdin.resume()`;
  const silent = server({ id: 's', command: process.execPath, args: ['-e', script], cwd: folder, session: 'run' });
  const run = calling([], { capabilities: [silent] }).agent.stream('go');
  const pid = await vi.waitFor(() => BigInt(readFileSync(join(folder, 'pid'), 'utf8') || 'not yet'), 30_000);
  run.send({ type: 'cancel' });
  expect((await run.result).status).toBe('cancelled');
  expect(isAlive(pid)).toBe(false);
});

test('progress reaches the host, and a cancel reaches the server', async () => {
  const { agent } = calling([[['s__wait']], [['s__seen']]], { capabilities: [raw([['wait', 'seen']])] });
  const run = agent.stream('go');
  const { id, progress } = await firstProgress(run);
  expect(progress).toEqual({ done: 1, total: 2, message: 'half' });
  run.send({ type: 'cancelCall', id });
  const { calls } = await run.result;
  expect(calls[0]?.outcome).toBe('unknown');
  const { cancelled, waiting } = Object(calls[1]?.value);
  expect([cancelled, cancelled?.length]).toEqual([waiting, 1]);
});

test('a call that takes 90 seconds does not time out', async () => {
  const capabilities = [raw([['wait', 'release']])];
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const run = calling([[['s__wait']]], { capabilities }).agent.stream('go');
  await firstProgress(run);
  await vi.advanceTimersByTimeAsync(90_000);
  await calling([[['s__release']]], { capabilities }).agent.run('go');
  expect((await run.result).calls).toMatchObject([{ outcome: 'ok', value: 'released' }]);
});
