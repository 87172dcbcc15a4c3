import { appendFileSync, cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { createAgent, type Environment, type Policy, type ThreadState } from 'runchart';
import { environmentTools, localEnvironment } from 'runchart/environment';
import { functionModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { scratch } from './scratch.ts';

type Call = { tool: string; args: object };

const path = 'todo.txt';
const READ = { tool: 'read_file', args: { path } };
const WRITE = { tool: 'write_file', args: { path, content: 'tea\n' } };
const EDIT = { tool: 'edit_file', args: { path, old_text: 'milk', new_text: 'oats' } };
const EDIT_ALL = { tool: 'edit_file', args: { ...EDIT.args, replace_all: true } };
const DELETE = { tool: 'delete_file', args: { path } };
const shell = (command: string) => ({ tool: 'shell', args: { command } });

/** One Thread. Each Run has a new agent and environment, and only JSON passes from one to the next. */
function thread(files: Record<string, string> = { [path]: 'milk\neggs\n' }) {
  const folder = scratch(files);
  let saved: string | undefined;
  async function run(input: unknown, calls: Call[], environment: Environment, policy?: Policy) {
    const replies = calls.length > 0 ? [{ calls }] : [];
    const model = functionModel(() => replies.shift() ?? 'Done.');
    const state: ThreadState | undefined = saved && JSON.parse(saved);
    const agent = createAgent({ model, capabilities: [environmentTools()], limits: { toolCalls: 1000 } });
    const result = await agent.run(input as string, { state, bindings: { environment, policy } });
    saved = JSON.stringify(result.state);
    return result;
  }
  const open = (root = folder.root) => localEnvironment({ root });
  const report = ({ calls }: Awaited<ReturnType<typeof run>>) =>
    calls.map(({ outcome, error }) => (/read it again/.test(error?.message ?? '') ? 'refused' : outcome));
  return {
    ...folder,
    /** Makes the calls in one reply, all allowed. */
    make: async (calls: Call[], root?: string) => report(await run('Go.', calls, open(root), () => 'allow')),
    /** Asks for a call, lets something happen while it waits, and approves it. */
    async approve(call: Call, meanwhile: () => void) {
      const { pending } = await run('Go.', [call], open());
      expect(pending).toHaveLength(1);
      meanwhile();
      return report(await run({ answers: [{ type: 'approve', id: pending[0]?.id }] }, [], open()));
    },
    addLine: () => appendFileSync(folder.at(path), 'theirs\n'),
    savedBytes: () => JSON.stringify(JSON.parse(saved ?? '').namespaces).length,
  };
}

describe.each([
  ['write_file', WRITE],
  ['edit_file with replace_all', EDIT_ALL],
  ['delete_file', DELETE],
])('%s', (_, call) => {
  test.each([
    ['was read', [READ]],
    ['was never read', []],
  ])('is refused if a file that %s changes while the call waits, until it is read again', async (_, first) => {
    const { make, approve, addLine, read } = thread();
    await make(first);
    expect(await approve(call, addLine)).toEqual(['refused']);
    expect(await make([call])).toEqual(['refused']);
    expect(read(path)).toBe('milk\neggs\ntheirs\n');
    await make([READ]);
    expect(await approve(call, () => {})).toEqual(['ok']);
  });

  test('is refused if the file changed between the read and the call', async () => {
    const { make, addLine } = thread();
    await make([READ]);
    addLine();
    expect(await make([call])).toEqual(['refused']);
  });

  test('goes ahead if the file was saved again with the same content', async () => {
    const { approve, at, read } = thread();
    expect(await approve(call, () => writeFileSync(at(path), read(path)))).toEqual(['ok']);
  });
});

test('a file that someone makes while its creation waits is kept', async () => {
  const { approve, addLine, read } = thread({});
  expect([await approve(WRITE, addLine), read(path)]).toEqual([['refused'], 'theirs\n']);
});

test('a file that someone deletes is not brought back until the model has seen that it is gone', async () => {
  const { make, approve, at } = thread();
  await make([READ]);
  expect([await approve(WRITE, () => rmSync(at(path))), existsSync(at(path))]).toEqual([['refused'], false]);
  expect(await make([READ, WRITE])).toEqual(['failed', 'ok']);
});

test("one edit keeps a person's line, and does not count as having read it", async () => {
  const { make, approve, addLine, read } = thread();
  await make([READ]);
  expect([await approve(EDIT, addLine), await make([WRITE])]).toEqual([['ok'], ['refused']]);
  expect(read(path)).toBe('oats\neggs\ntheirs\n');
});

test('a later page does not count as having read a changed file again', async () => {
  const { make, addLine } = thread();
  await make([READ]);
  addLine();
  expect(await make([{ tool: 'read_file', args: { path, offset: 2 } }, WRITE])).toEqual(['ok', 'refused']);
});

test("the model's own changes never call for another read", async () => {
  const write = (content: string) => ({ ...WRITE, args: { path, content } });
  const [append, remove] = [shell(`echo more >> ./${path}`), shell(`rm "${path}"`)];
  const calls = [READ, EDIT, WRITE, append, DELETE, write('jam\n'), remove, write('rice\n')];
  const [together, apart] = [thread(), thread()];
  expect(await together.make(calls)).toEqual(calls.map(() => 'ok'));
  for (const call of calls) expect(await apart.make([call])).toEqual(['ok']);
});

test('a command hides neither a change before it, nor one to a file that it does not name', async () => {
  const { make, approve, addLine } = thread();
  await make([READ]);
  await approve(shell(`wc -l ${path}`), addLine);
  expect(await make([WRITE])).toEqual(['refused']);
  await make([READ]);
  expect(await make([shell('echo more >> t*'), WRITE])).toEqual(['ok', 'refused']);
});

test('what was read holds in a copy of the root at another path', async () => {
  const { make, root, base, addLine } = thread();
  await make([READ]);
  addLine();
  cpSync(root, `${base}/copy`, { recursive: true });
  expect(await make([WRITE], `${base}/copy`)).toEqual(['refused']);
});

test('what is saved stays small, and a file that was dropped from it has to be read again', async () => {
  const names = Array.from({ length: 400 }, (_, n) => `src/file-${n}.ts`);
  const { make, addLine, savedBytes } = thread(
    Object.fromEntries([path, 'unread', ...names].map((name) => [name, ''])),
  );
  await make([READ]);
  await make(names.map((name) => ({ tool: 'read_file', args: { path: name } })));
  expect(savedBytes()).toBeLessThan(7000);
  addLine();
  expect(await make([WRITE, { tool: 'delete_file', args: { path: 'unread' } }])).toEqual(['refused', 'ok']);
  expect(await make([READ, WRITE])).toEqual(['ok', 'ok']);
});
