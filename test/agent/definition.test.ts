import { capability, clientTool, createAgent, plugin, RunchartError, subagent, tool, toolset } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, text } from '../support/agents.ts';

const agent = (config: object) => () => agentWith([spy('pay')], [], config);
const pay = (options: object) => () => spy('pay', options);
const group = (id: string, ...names: string[]) => capability({ id, tools: names.map((name) => spy(name)) });
const managed = { id: 'bank/pay', effects: 'write' } as const;
const service = plugin({ id: 'db', forRun: () => 1 });

test.each<[string, () => unknown]>([
  ["'pay me'", () => spy('pay me')],
  ["'1st'", () => spy('1st')],
  ['x'.repeat(65), () => spy('x'.repeat(65))],
  ["tool('pay').execute is missing", () => tool({ name: 'pay', description: '', input: z.object({}) } as never)],
  ["tool('pay').permision is not known", pay({ permision: 'ask' })],
  ["tool('pay').permission must be", pay({ permission: true })],
  ["tool('pay').timeoutMs must be", pay({ timeoutMs: Number.NaN })],
  ["tool('pay').managed.effects is missing", pay({ managed: { id: 'a' } })],
  ["tool('pay').managed.effects must be", pay({ managed: { id: 'a', effects: [] } })],
  ["tool 'pay' cannot be used as JSON Schema", pay({ input: z.object({ at: z.date() }) })],
  ["tool 'pay' cannot be used as JSON Schema", pay({ input: { type: 'object', properties: { a: { type: 'text' } } } })],
  [
    "tool 'pay' cannot be used as JSON Schema",
    pay({ input: { type: 'object', properties: { a: { $ref: '#/none' } } } }),
  ],
  ['wrap its fields in z.object()', pay({ input: { amount: z.int() } })],
  ["tool 'pay' must describe an object", pay({ input: z.string() })],
  ["clientTool('a').execute", () => clientTool({ name: 'a', description: '', input: {}, execute() {} } as never)],
  ["subagent('a').agent", () => subagent({ name: 'a', description: '', agent: {} as never })],
  ["toolset('a/b').id", () => toolset({ id: 'a/b', tools: [] })],
  ['made by tool()', () => capability({ id: 'a', tools: [() => 1] as never })],
  ["Two tools are named 'pay'", agent({ capabilities: [group('more', 'pay')] })],
  ["Two tools have the id 'bank/pay'", () => agentWith([spy('a', { managed }), spy('b', { managed })], [])],
  ["Two capabilities have the id 'app'", agent({ capabilities: [group('app')] })],
  ["Two plugins have the id 'db'", agent({ plugins: [service, service] })],
  ["'final_output' is reserved", agent({ output: z.object({}), capabilities: [group('more', 'final_output')] })],
  ["The agent's output", agent({ output: z.bigint() })],
  ['createAgent().tools is not known', agent({ tools: [] })],
  ['createAgent().model must be', agent({ model: 'gpt-5' })],
  ['createAgent().model is missing', () => createAgent({} as never)],
  ['createAgent().limits.steps is not known', agent({ limits: { steps: 3 } })],
  ['createAgent().recovery.attempts', agent({ recovery: { attempts: 0 } })],
  ["rule 'tool/app/pay' must be", agent({ permissions: { 'tool/app/pay': 'never' } })],
])('a definition is refused when it is built: %s', (why, build) => {
  expect(build).toThrow(RunchartError);
  expect(build).toThrow(expect.objectContaining({ code: 'invalid_definition', message: text(why) }));
});

test('instructions, settings and declarations reach the model', async () => {
  const capabilities = [
    capability({
      id: 'a',
      instructions: async () => 'Second.',
      toolsets: [toolset({ id: 'b', tools: [], instructions: 'Third.' })],
    }),
  ];
  const modelSettings = { temperature: 0, toolChoice: 'required', providerOptions: { acme: { x: 1 } } } as const;
  const look = spy('look', { input: z.object({ at: z.string().describe('Where.') }) });
  const built = agentWith([look], [], { instructions: 'First.', capabilities, modelSettings });
  await built.run('Hi.');
  expect(requestsOf(built)[0]).toMatchObject({
    ...modelSettings,
    toolChoice: { type: 'required' },
    messages: [{ role: 'system', content: 'First.\n\nSecond.\n\nThird.' }, { role: 'user' }],
    tools: [
      { name: 'look', description: 'The look tool.', inputSchema: { properties: { at: { description: 'Where.' } } } },
    ],
  });
});

test('an agent does not change with the objects that it was built from', async () => {
  const [permissions, limits, modelSettings] = [
    { 'tool/app/pay': 'ask' as 'ask' | 'allow' },
    { requests: 9 },
    { temperature: 0 },
  ];
  const built = agentWith([spy('pay')], [calls('pay')], { permissions, limits, modelSettings });
  permissions['tool/app/pay'] = 'allow';
  limits.requests = 0;
  modelSettings.temperature = 2;
  expect([(await built.run('Pay.')).status, requestsOf(built)[0]?.temperature]).toEqual(['suspended', 0]);
  expect(Object.isFrozen(built)).toBe(true);
});
