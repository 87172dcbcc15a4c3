import { type Answer, fromAgent, type Pending, type RunPaused } from 'runchart';
import { assign, forwardTo, setup } from 'xstate';
import type { createAgents } from './agents.ts';

interface Ticket {
  readonly id: string;
  readonly message: string;
}

interface Context extends Ticket {
  readonly pending: readonly Pending[];
  readonly reply?: string;
}

/** Ids that follow from the ticket make it safe to restore even a snapshot from before an agent was invoked. */
const inputFor =
  (agent: string) =>
  ({ context }: { context: Ticket }) => ({
    prompt: context.message,
    threadId: `${context.id}-${agent}`,
    promptId: context.id,
  });

/** A ticket is sorted by one agent, and handed to one of two others. Billing needs a manager's approval. */
export const ticketMachine = ({ triage, billing, support }: ReturnType<typeof createAgents>) =>
  setup({
    types: { input: {} as Ticket, context: {} as Context, events: {} as RunPaused | Answer },
    actors: { triage: fromAgent(triage), billing: fromAgent(billing), support: fromAgent(support) },
  }).createMachine({
    id: 'ticket',
    context: ({ input }) => ({ ...input, pending: [] }),
    initial: 'triage',
    states: {
      triage: {
        invoke: {
          src: 'triage',
          input: inputFor('triage'),
          onDone: [
            { guard: ({ event }) => event.output.output?.team === 'billing', target: 'billing' },
            { target: 'support' },
          ],
        },
      },
      billing: {
        invoke: {
          id: 'billing',
          src: 'billing',
          input: inputFor('billing'),
          onDone: { target: 'closed', actions: assign({ reply: ({ event }) => event.output.text, pending: [] }) },
        },
        initial: 'working',
        on: {
          'run.paused': { target: '.awaitingManager', actions: assign({ pending: ({ event }) => event.pending }) },
        },
        states: {
          working: {},
          awaitingManager: {
            on: {
              approve: { target: 'working', actions: forwardTo('billing') },
              deny: { target: 'working', actions: forwardTo('billing') },
            },
          },
        },
      },
      support: {
        invoke: {
          src: 'support',
          input: inputFor('support'),
          onDone: { target: 'closed', actions: assign({ reply: ({ event }) => event.output.text }) },
        },
      },
      closed: { type: 'final' },
    },
  });
