import { memoryStore } from 'runchart';
import { approve, refundAgent } from './refund.js';

// They are made while the module loads, when workerd allows no timers and no random values.
const plain = refundAgent(process.env.MODEL_URL);
const stored = refundAgent(process.env.MODEL_URL, { store: memoryStore() });

export default {
  async fetch(request) {
    const { pending, state } = await request.json();
    const [agent, options] = request.url.endsWith('/store') ? [stored, { threadId: 'order' }] : [plain, { state }];
    return Response.json(await (pending ? approve(agent, pending, options) : agent.run('Refund it.', options)));
  },
};
