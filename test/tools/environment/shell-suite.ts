import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { Environment } from 'runchart';
import type { LocalOptions, ShellResult } from 'runchart/environment';
import { expect, onTestFinished, test, vi } from 'vitest';
import { agentMaking, CANARY, callIn, scratch } from './scratch.ts';

export const eventually = (check: () => unknown): Promise<unknown> =>
  vi.waitFor(check, { timeout: 30_000, interval: 20 });

export async function run(environment: Environment, command: string): Promise<ShellResult> {
  const { value, error } = await callIn(environment, 'shell', { command });
  if (error) throw error;
  return value as ShellResult;
}

/** Sleepers that can be counted from outside any sandbox, by a name that no other process has. */
export function sleepers() {
  const name = `sleeper-${randomUUID()}`;
  const isOne = (pid: string): boolean => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(name);
    } catch {
      return false;
    }
  };
  const pids = (): string[] => readdirSync('/proc').filter(isOne);
  onTestFinished(() => {
    for (const pid of pids()) process.kill(Number(pid), 'SIGKILL');
  });
  return { sleep: `bash -c 'trap "" TERM HUP; exec -a ${name} sleep 300'`, count: (): number => pids().length };
}

/** What every environment's shell must do. */
export function shellSuite(make: (options: LocalOptions) => Environment): void {
  const open = (env?: LocalOptions['env']) => {
    const folder = scratch();
    return { ...folder, environment: make({ root: folder.root, env }) };
  };

  test('a command runs in the root, without input, and both streams come in order', async () => {
    const { environment, root } = open();
    const command = 'pwd; cat; echo 1 >&2; echo 2; echo 3 > /dev/stderr; echo 4 > /dev/stdout; exit 7';
    expect(await callIn(environment, 'shell', { command })).toMatchObject({
      outcome: 'ok',
      text: `[Exit code 7]\n${root}\n1\n2\n3\n4\n`,
    });
  });

  const REPOSITORY = `git init -q; for key in core.editor sequence.editor core.pager; do git config $key 'sleep 300 #'; done
    git config user.name a; git config user.email a@example.test; git commit -q --allow-empty -m first`;

  test.each([
    ['git commit --allow-empty', 1, /no terminal.*-m or -F/s],
    ['git tag -a v1', 1, /no terminal/],
    ['git rebase -i --root', 1, /GIT_SEQUENCE_EDITOR=true/],
    ['GIT_EDITOR=true git commit --amend --allow-empty', 0, /first/],
    ['git --paginate log', 0, /first/],
    ["printf 'protocol=https\\nhost=example.test\\n' | git credential fill", 128, /terminal prompts disabled/],
    ['$EDITOR note || $VISUAL note', 1, /^$/],
    ['read -r answer < /dev/tty', 1, /No such device/],
  ])('%s waits for no terminal', async (command, exitCode, output) => {
    expect(await run(open().environment, `${REPOSITORY}; ${command}`)).toEqual({
      exitCode,
      output: expect.stringMatching(output),
    });
  });

  test.runIf(existsSync('/usr/bin/vim'))('Vim carries out its commands, and then waits for no keys', async () => {
    const command = 'echo a > note; vim -c s/a/b/ -c w note > /dev/null; echo "$? $(cat note)"';
    expect((await run(open().environment, command)).output).toMatch(/1 b\n$/);
  });

  test('a killed command, and one that looks like an option, give the codes that a shell gives', async () => {
    const { environment } = open();
    expect((await run(environment, 'kill -KILL $$')).exitCode).toBe(137);
    expect((await run(environment, '--version')).exitCode).toBe(127);
  });

  test("a command gets the variables that it is given, and none of the host's secrets", async () => {
    vi.stubEnv('SOME_TOKEN', CANARY);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { output } = await run(open({ GIVEN: 'a b' }).environment, 'env');
    expect(output).toContain('GIVEN=a b\n');
    expect(output).not.toContain(CANARY);
  });

  test.each([
    ['text', 'yes'],
    ['not UTF-8', "yes $'\\xff\\xfe'"],
  ])('long output that is %s keeps its start and its end', async (_, flood) => {
    const { text } = await callIn(open().environment, 'shell', {
      command: `echo first; ${flood} | head -c 3000000; echo last`,
    });
    expect(text).toMatch(/^\[Exit code 0\]\nfirst\n.*\n\[The middle is cut: 3000011 bytes in all.\]\n.*last\n$/s);
  });

  test('a command that is too long to start is a certain failure', async () => {
    const { outcome, text } = await callIn(open().environment, 'shell', { command: `: ${'€'.repeat(90_000)}` });
    expect([outcome, text]).toEqual(['failed', expect.stringContaining('too long')]);
  });

  /** A background job, one in a session of its own, an orphaned daemon, one without variables, and one in front. */
  const treeOf = (sleep: string): string =>
    `${sleep} & setsid ${sleep} & (setsid ${sleep} &); env -i setsid ${sleep} & ${sleep}; touch survived`;

  test('a cancel ends the whole process tree', async () => {
    const { environment, at } = open();
    const { sleep, count } = sleepers();
    const { agent } = agentMaking([{ tool: 'shell', args: { command: treeOf(sleep) } }]);
    const started = agent.start('Go.', { bindings: { environment, policy: () => 'allow' } });
    await eventually(() => expect(count()).toBe(5));
    started.send({ type: 'cancel' });
    expect(await started.result).toMatchObject({ status: 'cancelled', calls: [{ outcome: 'unknown' }] });
    await eventually(() => expect(count()).toBe(0));
    expect(existsSync(at('survived'))).toBe(false);
  });

  test('a timeout ends the whole process tree', async () => {
    const { environment } = open();
    const { sleep, count } = sleepers();
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const { agent } = agentMaking([{ tool: 'shell', args: { command: treeOf(sleep) } }], { shellTimeoutMs: 200_000 });
    const result = agent.run('Go.', { bindings: { environment, policy: () => 'allow' } });
    await eventually(() => expect(count()).toBe(5));
    vi.advanceTimersByTime(200_000);
    expect((await result).calls).toMatchObject([{ outcome: 'unknown', error: { code: 'timeout' } }]);
    await eventually(() => expect(count()).toBe(0));
  });

  test('an abort at any point of the start leaves nothing running', async () => {
    const { environment } = open();
    const { sleep, count } = sleepers();
    for (let delay = 0; delay < 40; delay += 4) {
      await expect(environment.exec?.(sleep, () => {}, AbortSignal.timeout(delay))).rejects.toThrow();
    }
    await eventually(() => expect(count()).toBe(0));
  });

  test('what a command leaves running is ended with it, and is not waited for', async () => {
    const { environment, at } = open();
    const { sleep, count } = sleepers();
    const result = run(environment, `${sleep} & (setsid ${sleep} &); until [ -e go ]; do sleep 0.02; done; echo done`);
    await eventually(() => expect(count()).toBe(2));
    await environment.write(at('go'), new Uint8Array(), new AbortController().signal);
    expect(await result).toEqual({ exitCode: 0, output: 'done\n' });
    await eventually(() => expect(count()).toBe(0));
  });
}
