import { memoryStore } from 'runchart';
import { refundAgent } from '../../examples/refunds/agent.ts';
import { ownerOf, refundBindings } from '../../examples/refunds/bindings.ts';
import { fakeServices } from '../../examples/refunds/fake-services.ts';
import { managerInbox } from '../../examples/refunds/inbox.ts';
import { scriptedModel } from '../../examples/refunds/scripted-model.ts';
import { resultJson } from '../conversation.ts';
import { drive } from '../drive.ts';
import { type ExitCode, exitCodeOf } from '../exit.ts';
import { leaveToInspector, openInspector, serveUntilInterrupted, watchedBy } from '../load/inspector.ts';
import type { JsonOption } from '../perform.ts';
import { nextInterrupt } from '../terminal/interrupts.ts';
import { hasTerminal, Keyboard } from '../terminal/keyboard.ts';
import { printJson, printLine, type Style } from '../terminal/print.ts';
import { attended, type Decide } from '../terminal/questions.ts';
import { RunView } from '../terminal/run-view.ts';
import { table, visibleJson } from '../terminal/text.ts';

const CUSTOMER = { tenant: 'outdoors', customer: 'customer-1' };
const MANAGER = { tenant: 'outdoors', id: 'manager' };
const THREAD = 'torn-tent';
const PROMPT = 'The tent arrived torn. Please refund order A-1001.';

export async function demo(options: JsonOption & { inspect?: boolean; port?: number }): Promise<ExitCode> {
  const stream = options.json ? process.stderr : process.stdout;
  const say = (text?: string, style?: Style): void => printLine(stream, text, style);
  const services = fakeServices();
  const store = memoryStore();
  const page = options.inspect ? await openInspector({ store, port: options.port }) : undefined;
  const agent = watchedBy(page, refundAgent({ model: scriptedModel(), store, services }));
  const inbox = managerInbox({ agent, store, services });
  const keyboard = hasTerminal() ? new Keyboard() : undefined;

  const decide: Decide = async (pending, signal) => {
    say();
    for (const { tenant, customer, tool, args, reason } of await inbox.list(MANAGER)) {
      say(`In the manager's inbox: ${tool} for ${customer} of ${tenant}.`, 'yellow');
      if (!keyboard) say(`  ${visibleJson(args)}  ${reason}`);
    }
    if (keyboard) return attended(keyboard, false, MANAGER.id)(pending, signal);
    if (page) return leaveToInspector(pending, signal);
    say('The manager approves. (At a terminal, you decide.)\n', 'yellow');
    return { type: 'approve', id: pending.id, by: MANAGER.id };
  };

  say('A refund agent on a scripted model. Lines with · are the states of its Run.\n', 'dim');
  if (page) say(`Inspector: ${await page.listen(THREAD)}\n`);
  say(`Customer: ${PROMPT}\n`, 'bold');
  const bindings = refundBindings(services, CUSTOMER);
  const run = agent.start(PROMPT, { threadId: THREAD, owner: ownerOf(CUSTOMER), bindings, signal: nextInterrupt() });
  const result = await drive(run, new RunView({ json: options.json, states: true, stream }), decide);

  if (options.json) printJson({ ...resultJson(result), audit: services.trail });
  say('\nAudit trail', 'bold');
  const rows = services.trail.map(({ tool, args, status, by }) => [
    tool,
    visibleJson(args),
    status,
    by ? `by ${by}` : '',
  ]);
  for (const line of table(rows)) say(`  ${line}`);
  const again = process.env.npm_lifecycle_event === 'start' ? 'npm start -- --inspect' : 'npx runchart demo --inspect';
  if (!page) say(`\nTo open this Run in the inspector: ${again}`);
  else if (result.status !== 'cancelled') await serveUntilInterrupted();
  return exitCodeOf(result);
}
