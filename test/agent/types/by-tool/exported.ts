// A library that emits declarations must be able to write down these inferred types.
import { agent, clerk } from './shop.ts';

export const run = agent.start('Hi.');
export const result = await run.result;
export const { calls, pending } = result;
export const [first] = pending;
export const args = first?.args;
export const changed = clerk.with({ name: 'other' });
