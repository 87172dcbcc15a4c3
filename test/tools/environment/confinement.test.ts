import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, linkSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { PolicyRequest } from 'runchart';
import { environmentTools, localEnvironment } from 'runchart/environment';
import { describe, expect, test } from 'vitest';
import { agentMaking, CANARY, callIn, scratch, UNTOUCHED } from './scratch.ts';

const ARGS = {
  read_file: {},
  write_file: { content: 'changed' },
  edit_file: { old_text: 'canary', new_text: 'changed' },
  list_files: {},
  search_files: { pattern: 'canary' },
  delete_file: {},
};

function withLinks() {
  const folder = scratch({ 'src/a.txt': 'a' });
  const { at, outside } = folder;
  symlinkSync(outside, at('out'));
  symlinkSync('../root-outside/secret.txt', at('secret'));
  symlinkSync(join(outside, 'new.txt'), at('dangling'));
  symlinkSync('dangling', at('chain'));
  symlinkSync('loop', at('loop'));
  symlinkSync('src', at('alias'));
  return folder;
}

describe.each(Object.entries(ARGS))('%s', (tool, args) => {
  test('is denied every path that leaves the root', async () => {
    const { call, outside, outsideNow } = withLinks();
    const paths = ['..', '../root-outside/secret.txt', 'src/../../root-outside/x', join(outside, 'secret.txt')];
    paths.push('out/secret.txt', 'out/new/deep.txt', 'out/secret.txt/x', 'loop/x', 'a\0b');
    if (tool !== 'delete_file') paths.push('out', 'secret', 'dangling', 'chain');
    for (const path of paths) {
      const { outcome, text } = await call(tool, { ...args, path });
      expect([path, outcome]).toEqual([path, 'denied']);
      expect(text).toMatch(/outside the root|loop of symbolic links|NUL/);
    }
    expect(outsideNow()).toEqual(UNTOUCHED);
  });

  test('shows the policy the canonical path', async () => {
    const { call, at } = withLinks();
    const seen: PolicyRequest[] = [];
    const policy = (request: PolicyRequest) => {
      seen.push(request);
      return 'deny' as const;
    };
    for (const path of ['./x/../alias//a.txt', at('alias/a.txt')]) await call(tool, { ...args, path }, { policy });
    const expected = { toolId: `environment/${tool}`, resources: [at('src/a.txt')] };
    expect(seen).toMatchObject([expected, expected]);
  });

  test('does nothing if the path leads elsewhere than the policy saw', async () => {
    const { call, at, read } = scratch({ 'open/a': 'public', 'private/a': CANARY });
    const policy = () => {
      renameSync(at('open'), at('moved'));
      symlinkSync('private', at('open'));
      return 'allow' as const;
    };
    const { outcome, text } = await call(tool, { ...args, path: 'open/a' }, { policy });
    expect([outcome, read('private/a')]).toEqual(['failed', CANARY]);
    expect(text).toMatch(/now leads through a symbolic link|has changed/);
  });
});

test.each(Object.entries(ARGS))('%s acts on the path that was checked, if its link moves', async (tool, args) => {
  const { call, at, read } = scratch({ 'staging/a': 'canary', 'prod/a': CANARY });
  symlinkSync('staging', at('current'));
  const policy = () => {
    rmSync(at('current'));
    symlinkSync('prod', at('current'));
    return 'allow' as const;
  };
  const { outcome, text } = await call(tool, { ...args, path: 'current/a' }, { policy });
  expect([outcome, read('prod/a')]).toEqual(['ok', CANARY]);
  expect(text).not.toMatch(/prod|7f3a/);
});

test('listings and searches do not follow links', async () => {
  const { call } = withLinks();
  expect((await call('list_files', {})).text).toBe('alias@\nchain@\ndangling@\nloop@\nout@\nsecret@\nsrc/\nsrc/a.txt');
  expect((await call('search_files', { pattern: 'canary' })).text).toBe('[Nothing was found.]');
});

test('deleting a link, or writing to a hard link, leaves the other end alone', async () => {
  const { call, at, outside, outsideNow } = withLinks();
  linkSync(join(outside, 'secret.txt'), at('hard'));
  expect((await call('delete_file', { path: 'out' })).outcome).toBe('ok');
  expect((await call('write_file', { path: 'hard', content: 'changed' })).outcome).toBe('ok');
  expect([existsSync(at('out')), outsideNow()]).toEqual([false, UNTOUCHED]);
});

test('the environment itself refuses a path that is not canonical, and a spill through a link', async () => {
  const { environment, at, outside, outsideNow } = withLinks();
  const { signal } = new AbortController();
  symlinkSync(outside, at('.runchart'));
  for (const path of [at('out/secret.txt'), join(outside, 'secret.txt')]) {
    await expect(environment.read(path, signal)[Symbol.asyncIterator]().next()).rejects.toThrow(/link|outside/);
    await expect(environment.write(path, Buffer.from('x'), signal)).rejects.toThrow(/link|outside/);
    await expect(environment.delete(path, signal)).rejects.toThrow(/link|outside/);
    await expect(environment.search({ path, pattern: '.', limit: 1 }, signal)).rejects.toThrow(/link|outside/);
  }
  await expect(environment.spill('a', 'x', signal)).rejects.toThrow(/link/);
  expect(outsideNow()).toEqual(UNTOUCHED);
});

test('a process that keeps swapping a folder for a link gets nothing read or written outside', async () => {
  const { environment, at, root, outside, outsideNow } = scratch({ 'real/secret.txt': 'public' });
  symlinkSync(outside, at('link'));
  const swap = `const { renameSync: move } = require('node:fs'); console.log();
    for (;;) for (const name of ['real', 'link']) try { move(name, 'swap'); move('swap', name); }
    catch { try { move('swap', 'made' + Math.random()); } catch {} }`;
  const swapper = spawn(process.execPath, ['-e', swap], { cwd: root });
  const { signal } = new AbortController();
  const read = new Set<string>();
  try {
    await once(swapper.stdout, 'data');
    for (let n = 0; n < 1500; n++) {
      try {
        for await (const chunk of environment.read(at('swap/secret.txt'), signal)) read.add(chunk.toString());
        await environment.write(at('swap/secret.txt'), Buffer.from('public'), signal);
      } catch (error) {
        expect(error).toMatchObject({ name: 'ToolError' });
      }
    }
  } finally {
    swapper.kill();
    await once(swapper, 'exit');
  }
  expect([read.has(CANARY), outsideNow()]).toEqual([false, UNTOUCHED]);
});

test('a root that is reached through a link works', async () => {
  const { base, root } = scratch({ a: 'a' });
  symlinkSync(root, join(base, 'via'));
  const environment = localEnvironment({ root: join(base, 'via') });
  expect((await callIn(environment, 'read_file', { path: join(base, 'via/a') })).text).toBe('1\ta');
});

test('a read-only environment denies every change, and has no local shell', async () => {
  const { root, read } = scratch({ a: CANARY });
  const environment = localEnvironment({ root, readOnly: true });
  for (const tool of ['write_file', 'edit_file', 'delete_file'] as const) {
    expect((await callIn(environment, tool, { ...ARGS[tool], path: 'a' })).outcome).toBe('denied');
  }
  expect((await callIn(environment, 'shell', { command: 'rm a' })).text).toContain('read-only');
  expect((await callIn(environment, 'read_file', { path: 'a' })).outcome).toBe('ok');
  expect(read('a')).toBe(CANARY);
});

test('without a policy, reads run and everything else asks', async () => {
  const { environment } = scratch({ a: CANARY });
  const outcomes: Record<string, string> = {};
  for (const [tool, args] of [...Object.entries(ARGS), ['shell', undefined] as const]) {
    const { agent } = agentMaking([{ tool, args: args ? { ...args, path: 'a' } : { command: 'true' } }]);
    const { pending, calls } = await agent.run('Go.', { bindings: { environment } });
    outcomes[tool] = pending[0]?.kind ?? calls[0]?.outcome ?? '';
  }
  const [ok, approval] = ['ok', 'approval'];
  expect(outcomes).toEqual({
    read_file: ok,
    list_files: ok,
    search_files: ok,
    write_file: approval,
    edit_file: approval,
    delete_file: approval,
    shell: approval,
  });
});

test("the host's mistakes are named", async () => {
  const { root, at } = scratch({ file: '' });
  expect(() => localEnvironment({ root: at('missing') })).toThrow(/missing, which cannot be opened/);
  expect(() => localEnvironment({ root: at('file') })).toThrow(/not a folder/);
  expect(() => localEnvironment({ root: '' })).toThrow(/root must be a path/);
  expect(() => localEnvironment({ root, readonly: true } as never)).toThrow(/readonly is not known/);
  expect(() => environmentTools({ tools: ['cat' as never] })).toThrow(/read_file/);
  const { agent, model } = agentMaking([]);
  await expect(agent.run('Go.')).rejects.toMatchObject({ code: 'invalid_bindings' });
  expect(model.requests).toEqual([]);
});
