import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createAgent, providerTool, type Tool, ToolError } from 'runchart';
import { describe, expect, expectTypeOf, test } from 'vitest';
import { anthropic, approveAll, modes, responses, restored, withTools } from './providers.ts';
import { type Reply, serve, type Wire } from './server.ts';
import { anthropicReply, responsesReply } from './wire.ts';

const claude = createAnthropic().tools;
const openai = createOpenAI().tools;
const operation = { type: 'delete_file', path: 'old.txt' };
const item = { id: 'item_1', call_id: 'call_a', status: 'completed' };
const patchCall = { ...item, type: 'apply_patch_call', operation };
const shellCall = { ...item, type: 'shell_call', action: { commands: ['ls'] } };
const localShellCall = { ...item, type: 'local_shell_call', action: { type: 'exec', command: ['ls'] } };
const exited = (stdout: string) => ({
  output: [{ stdout, stderr: '', outcome: { type: 'exit', exitCode: 0 } as const }],
});
const fail = (): never => {
  throw new ToolError('No such file.');
};

describe.each(modes)('Anthropic, $mode', ({ run }) => {
  const use = (name: string, input: object) =>
    anthropicReply('tool_use', { type: 'tool_use', id: 'toolu_1', name, input });

  test('bash waits for approval, and runs here', async () => {
    const { url, requests } = await serve(use('bash', { command: 'ls' }), { content: 'One file.' });
    const bash = providerTool(claude.bash_20250124({}), {
      name: 'bash',
      permission: 'ask',
      execute: ({ command }) => {
        expectTypeOf(command).toEqualTypeOf<string>();
        return `${command}: a.txt`;
      },
    });
    const agent = createAgent({ model: anthropic.model(url), ...withTools(bash) });
    const paused = await run(agent, 'List.');

    expect(paused.pending).toMatchObject([{ tool: 'bash', args: { command: 'ls' } }]);
    expect((await run(agent, approveAll(paused), restored(paused))).outputOrThrow()).toBe('One file.');
    expect(requests[0].tools).toEqual([{ type: 'bash_20250124', name: 'bash' }]);
    expect(anthropic.results(requests[1])).toEqual([['toolu_1', 'ls: a.txt']]);
  });

  test.each([
    ['view', 'view a.txt'],
    ['burn', expect.stringContaining('invalid')],
  ])("the editor's command %s is checked against the provider's schema", async (command, expected) => {
    const name = 'str_replace_based_edit_tool';
    const { url, requests } = await serve(use(name, { command, path: 'a.txt' }), { content: 'Done.' });
    const editor = providerTool(claude.textEditor_20250728({}), {
      name,
      execute: (args) => `${args.command} ${args.path}`,
    });
    await run(createAgent({ model: anthropic.model(url), ...withTools(editor) }), 'Read.');
    expect(anthropic.results(requests[1])).toEqual([['toolu_1', expected]]);
  });
});

describe.each(modes.flatMap((mode) => [true, false].map((store) => ({ ...mode, store }))))(
  'OpenAI, $mode, store $store',
  ({ run, store }) => {
    /** The call and the result that the provider gets. A pause is ended by a new prompt. */
    async function exchange(tool: Tool, reply: Reply) {
      const { url, requests } = await serve(reply, { content: 'Done.' });
      const modelSettings = { providerOptions: { openai: { store } } };
      const agent = createAgent({ model: responses.model(url), modelSettings, ...withTools(tool) });
      let result = await run(agent, 'Go.');
      if (result.status === 'suspended') result = await run(agent, 'Stop.', restored(result));
      expect(result.outputOrThrow()).toBe('Done.');
      const [, call, output]: Wire[] = requests[1].input;
      return { call, output, calls: result.calls };
    }
    const patch = (execute: () => { status: 'completed' }, permission: 'allow' | 'ask' = 'allow') =>
      providerTool(openai.applyPatch({}), { name: 'apply_patch', permission, execute });
    const completed = () => ({ status: 'completed' }) as const;
    const patchOutput = { type: 'apply_patch_call_output', call_id: 'call_a' };

    test('a patch is answered in its own shape', async () => {
      const { call, output, calls } = await exchange(patch(completed), responsesReply([patchCall]));
      expect(calls).toMatchObject([{ args: { operation }, outcome: 'ok' }]);
      expect(call).toEqual(store ? { type: 'item_reference', id: 'item_1' } : patchCall);
      expect(output).toEqual({ ...patchOutput, status: 'completed' });
    });

    test('a generator runs to its end, and its last value is held to that shape', async () => {
      function* apply() {
        yield 'Applying.';
        yield completed();
      }
      const { output } = await exchange(patch(apply as never), responsesReply([patchCall]));
      expect(output).toEqual({ ...patchOutput, status: 'completed' });
    });

    test.each([
      ['fails', patch(fail), 'No such file.'],
      ['is not approved', patch(completed, 'ask'), expect.stringContaining('was not run')],
    ])('so is a patch that %s', async (_, tool, text) => {
      const { output } = await exchange(tool, responsesReply([patchCall]));
      expect(output).toEqual({ ...patchOutput, status: 'failed', output: text });
    });

    test('so are the shells, when they work and when they fail', async () => {
      const shell = (execute: () => ReturnType<typeof exited>) =>
        exchange(providerTool(openai.shell({}), { name: 'terminal', execute }), responsesReply([shellCall]));
      const local = providerTool(openai.localShell({}), { name: 'terminal', execute: fail });

      expect((await shell(() => exited('a.txt'))).output).toMatchObject({
        type: 'shell_call_output',
        output: [{ stdout: 'a.txt', outcome: { exit_code: 0 } }],
      });
      expect((await shell(fail)).output).toMatchObject({
        type: 'shell_call_output',
        output: [{ stderr: 'No such file.', outcome: { exit_code: 1 } }],
      });
      expect((await exchange(local, responsesReply([localShellCall]))).output).toMatchObject({
        type: 'local_shell_call_output',
        output: 'No such file.',
      });
    });

    const long = providerTool(openai.shell({}), { name: 'shell', execute: () => exited('x'.repeat(100_000)) });
    test.each([
      ['a result that was cut', long, responsesReply([shellCall]), '[cut: '],
      ['a result of the wrong shape', patch(() => ({ done: 1 }) as never), responsesReply([patchCall]), '{"done":1}'],
    ])('%s goes back as an ordinary function call', async (_, tool, reply, text) => {
      const { call, output, calls } = await exchange(tool, reply);
      expect(calls).toMatchObject([{ outcome: 'ok', value: expect.any(Object) }]);
      expect(call).toMatchObject({ type: 'function_call', call_id: 'call_a' });
      expect(output).toEqual({
        type: 'function_call_output',
        call_id: 'call_a',
        output: expect.stringContaining(text),
      });
    });

    test('a patch that the token limit cut off does not run, and the Thread goes on', async () => {
      const { call, output } = await exchange(patch(fail), responsesReply([patchCall], 'max_output_tokens'));
      expect(output.output).toContain('cut off');
      expect(output.type === 'function_call_output').toBe(call.type === 'function_call');
    });
  },
);

test.each<[string, () => unknown]>([
  ['would never call its execute', () => providerTool(claude.webSearch_20250305({}), { name: 'a', execute: fail })],
  [
    'would never call its execute',
    () => providerTool(openai.shell({ environment: { type: 'containerAuto' } }), { name: 'a', execute: fail }),
  ],
  ['permission cannot be enforced', () => providerTool(openai.webSearch({}), { name: 'a', permission: 'ask' })],
  ['Give execute to providerTool', () => providerTool(claude.bash_20250124({}), { name: 'bash' })],
  ["must be named 'bash'", () => providerTool(claude.bash_20250124({}), { name: 'a', execute: fail })],
  ["must be named 'apply_patch'", () => providerTool(openai.applyPatch({}), { name: 'a', execute: fail })],
  ["the definition's needsApproval", () => providerTool(claude.bash_20250124({ needsApproval: true }), { name: 'a' })],
  ['takes free text', () => providerTool({ type: 'provider', id: 'openai.custom' }, { name: 'a', execute: fail })],
  ["a provider's tool factory", () => providerTool({}, { name: 'a' })],
])('a definition is refused: %s', (message, define) => {
  expect(define).toThrow(
    expect.objectContaining({ code: 'invalid_definition', message: expect.stringContaining(message) }),
  );
});

test("the types of arguments and of a fixed result are the provider's", () => {
  const tool = providerTool(openai.applyPatch({}), {
    name: 'apply_patch',
    // @ts-expect-error The status is 'completed' or 'failed'.
    execute: () => ({ status: 'done' }),
  });
  type Args = Parameters<NonNullable<typeof tool.execute>>[0];
  expectTypeOf<Args['operation']['type']>().toEqualTypeOf<'create_file' | 'delete_file' | 'update_file'>();
  expect(tool.declaration).toEqual({ type: 'provider', id: 'openai.apply_patch', name: 'apply_patch', args: {} });
});
