// Programs that were written with the plain types, or that are generic, compile.
import {
  type Agent,
  type AgentConfig,
  type Capability,
  type CapabilityConfig,
  capability,
  createAgent,
  type RunResult,
  subagent,
  type Tool,
  tool,
} from 'runchart';
import { explore, type Scenario } from 'runchart/testing';
import { z } from 'zod';
import { agent, clerk, description, model, refund } from './shop.ts';

declare const config: { agent: AgentConfig<string, undefined>; capability: CapabilityConfig; isOn: boolean };
const shop = capability({ id: 'shop', tools: [refund] });
const output = z.object({ n: z.int() });

export const fromConfig: Agent = createAgent({ ...config.agent, capabilities: [capability(config.capability)] });
export const whole: Agent = createAgent(config.agent);
export const explicit: Agent<{ n: number }> = createAgent<typeof output>({ model, output, capabilities: [shop] });
export const optional: Agent = createAgent({ model, capabilities: config.isOn ? [shop] : [] });
export const agents: Agent<unknown>[] = [agent, clerk];

export const withTools = (...tools: Tool[]): Agent =>
  createAgent({ model, capabilities: [capability({ id: 'a', tools })] });
export const holding = <Given extends Tool>(given: Given): Capability => capability({ id: 'a', tools: [given] });
export const echo = <Input extends z.ZodObject>(name: string, input: Input): Tool =>
  tool({ name, description, input, execute: (args) => args });
export const extract = async <Output extends z.ZodType>(output: Output) =>
  (await createAgent({ model, output, capabilities: [shop] }).run('Hi.')).outputOrThrow();
export const delegate = <Output>(given: Agent<Output>): Tool => subagent({ name: 'a', description, agent: given });
export const check = <Output>(given: Agent<Output>, scenario: Scenario<Output>) => explore(given, scenario);
export const finish = async (): Promise<RunResult> => agent.run('Hi.');

const body = JSON.parse('{}');
await agent.run(body, { state: body.state, bindings: body.bindings });
await agent.run({ answers: body.answers });
await agent.answer('t', [body, { type: 'approve', id: body.id, args: body.args }]);
await agent.start('Hi.').send({ type: 'approve', id: body.id, args: { order: 'A', amountCents: body.amount } });
await explore(agent, { replies: body.replies, edits: body.edits });
