// Node's `fetch` drops a request after 300 seconds without a byte, and a whole reply sends none until it is done.
import { fetchTimedOut } from './failure.ts';
import type { CallableModel, CallSettings, Generation } from './spec.ts';

const slowModels = new WeakSet<CallableModel>();

/** Whether this model has been too slow for a whole reply, so that its replies are streamed from then on. */
export const mustStream = (model: CallableModel): boolean => slowModels.has(model);

/** Asks for a whole reply, and notes a model for which that takes too long. */
export function generate(model: CallableModel, settings: CallSettings): PromiseLike<Generation> {
  const reply = model.doGenerate(settings);
  Promise.resolve(reply).catch((error) => fetchTimedOut(error) && slowModels.add(model));
  return reply;
}
