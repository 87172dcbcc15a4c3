import { once } from 'node:events';
import { capability, createAgent, type Environment, type Tool, ToolError, tool } from 'runchart';
import { environmentTools } from 'runchart/environment';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scratch } from './scratch.ts';

const refuse = () => Promise.reject(new ToolError('It was stopped.'));

test.each([
  ['shell', 'exec', 'an exit code', { command: 'make' }, () => 137],
  ['shell', 'exec', 'a ToolError', { command: 'make' }, refuse],
  ['write_file', 'write', 'a ToolError', { path: 'a', content: 'b' }, refuse],
  ['edit_file', 'write', 'a ToolError', { path: 'a', old_text: 'a', new_text: 'b' }, refuse],
  ['delete_file', 'delete', 'a ToolError', { path: 'a' }, refuse],
])('%s claims no outcome if it is cut off and %s gives %s', async (name, method, _, args, late) => {
  const stop = new AbortController();
  async function cutOff(...given: unknown[]) {
    setImmediate(() => stop.abort());
    await once(given.at(-1) as AbortSignal, 'abort');
    return late();
  }
  const environment: Environment = { ...scratch({ a: 'a' }).environment, [method]: cutOff };
  const builtIn = environmentTools().tools.find((one) => one.name === name) as Tool;
  let ending: unknown;
  const watched = tool({
    name,
    description: '',
    input: z.looseObject({}),
    managed: builtIn.managed,
    execute: (given, ctx) => (ending = builtIn.execute?.(given, ctx)),
  });
  const model = functionModel(() => ({ calls: [{ tool: name, args }] }));
  const agent = createAgent({ model, capabilities: [capability({ id: 'watched', tools: [watched] })] });
  const { calls } = await agent.run('Go.', { signal: stop.signal, bindings: { environment, policy: () => 'allow' } });
  await expect(ending).rejects.toMatchObject({ name: 'AbortError' });
  expect(calls[0]?.outcome).toBe('unknown');
});
