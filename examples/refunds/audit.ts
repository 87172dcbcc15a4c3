import { type Deps, type Pending, plugin } from 'runchart';
import type { Services } from './services.ts';

/** A call that waits again has a new pending id, and its entries all go under its own. */
const waiting = ({ id, callId = id, tool, args }: Pending) => ({
  id: callId,
  tool,
  args,
  outcome: 'waiting',
  answers: [],
});

/** Records each call when it starts to wait and when it ends, with who answered it. */
export const auditPlugin = (services: Services) =>
  plugin<Deps>({
    id: 'audit',
    forRun: (deps) => deps,
    onEvent(event, { identity, threadId }) {
      if (event.type !== 'call-waiting' && event.type !== 'call-end') return;
      const call = event.type === 'call-end' ? event.call : waiting(event.pending);
      const { id: callId, tool, args, outcome: status, answers } = call;
      return services.audit({ ...identity, threadId, callId, tool, args, status, by: answers?.at(-1)?.by });
    },
  });
