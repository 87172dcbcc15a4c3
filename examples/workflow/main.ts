// Run it once to open the ticket, and again with `approve` or `deny`. Each time is a new process.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { sqliteStore } from 'runchart/sqlite';
import { createActor, waitFor } from 'xstate';
import { createAgents } from './agents.ts';
import { ticketMachine } from './ticket.ts';

const SNAPSHOT = '.runchart/ticket.json';

const store = sqliteStore('.runchart/tickets.db');
const machine = ticketMachine(createAgents(store, (amount) => console.log(`Paid ${amount}.`)));
const snapshot = existsSync(SNAPSHOT) ? JSON.parse(readFileSync(SNAPSHOT, 'utf8')) : undefined;
const ticket = createActor(machine, { input: { id: `ticket-${Date.now()}`, message: 'I want a refund.' }, snapshot });
ticket.start();

const { context } = await waitFor(ticket, (now) => now.matches({ billing: 'awaitingManager' }));
const [type, call] = [process.argv[2], context.pending[0]];
if (call && (type === 'approve' || type === 'deny')) {
  ticket.send({ type, id: call.id, by: 'the manager' });
  console.log((await waitFor(ticket, (now) => now.matches('closed'))).context.reply);
  rmSync(SNAPSHOT, { force: true });
} else {
  // The process just ends. Stopping the actor would cancel the Run.
  writeFileSync(SNAPSHOT, JSON.stringify(ticket.getPersistedSnapshot()));
  console.log(`${call?.tool} ${JSON.stringify(call?.args)} waits. Run this again with approve or deny.`);
}
await store.close();
