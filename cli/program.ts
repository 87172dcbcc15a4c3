import { createRequire } from 'node:module';
import type * as Commander from 'commander';

// This file is all that `--help` loads, so each command is imported when it runs. Commander is CommonJS, and `require`
// spares Node the scan for its named exports.
const require = createRequire(import.meta.url);
const { Argument, Command, InvalidArgumentError, Option }: typeof Commander = require('commander');

type Action = (...args: never[]) => Promise<number>;

const lazily = (load: () => Promise<Action>) =>
  async function (this: Commander.Command): Promise<void> {
    const options = this.opts();
    const { perform } = await import('./perform.ts');
    await perform(async () => (await load())(...([...this.processedArgs, options] as never[])), options);
  };

const wholeNumber =
  (least: number, most = 1e9) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most.toLocaleString('en')}.`);
  };

const count = wholeNumber(1);

const DAY_MS = 86_400_000;

/** A date such as 2027-01-31, which begins at midnight UTC, or an age such as 90d. */
function moment(text: string): number {
  if (/^\d{1,6}d$/.test(text)) return Date.now() - Number.parseInt(text, 10) * DAY_MS;
  // A day that its month lacks would roll over into the next.
  if (new Date(text).toJSON() === `${text}T00:00:00.000Z`) return Date.parse(text);
  throw new InvalidArgumentError('It must be a date such as 2027-01-31, or an age in days such as 90d.');
}

/** A parser's error on one line, with advice for the two mistakes that a prompt invites. */
function usageError(text: string): string {
  const line = text.trim().replace(/\p{Cc}+/gu, ' ');
  if (line.includes('too many arguments')) return `${line} Put quotes around text that has spaces.`;
  return /unknown option '[^']* /.test(line) ? `${line}. Put -- before text that starts with a dash.` : line;
}

const AGENT = 'a .ts or .js module, or a .yaml or .json spec';
const ENDINGS = ['completed', 'failed', 'cancelled'];
const STATUSES = ['running', 'crashed', 'stuck', 'suspended', ...ENDINGS];

const store = () => new Option('-s, --store <store>', 'a SQLite path or a PostgreSQL URL').env('RUNCHART_STORE');
const model = () => new Option('-m, --model <model>', "provider:id or URL#id, in place of the agent's own");
const by = () => new Option('--by <name>', 'who answers, for the record (default: your user name)');
const port = () =>
  new Option('--port <port>', "the inspector's port (default: a free one)")
    .argParser(wholeNumber(0, 65_535))
    .implies({ inspect: true });

export const program = new Command('runchart')
  .description('Run an agent, answer its approvals, and test every path that it can take.')
  .version(require('runchart/package.json').version)
  .configureOutput({ outputError: (text, write) => write(`${usageError(text)}\n`) })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .addHelpText(
    'after',
    `
Exit codes:
  0    done
  1    the Run failed, or paths found a counterexample
  2    bad usage, or a missing file, key or package
  3    the Run is suspended in the store
  4    already answered, or another Run holds the Thread
  130  cancelled

Start with: runchart demo`,
  );

const command = (name: string, description: string) =>
  program.command(name).description(description).option('--json', 'print JSON on standard output');

const running = (name: string, description: string) =>
  command(name, description)
    .argument('<agent>', AGENT)
    .addOption(store())
    .addOption(model())
    .option('--states', 'show each state that the Run goes through')
    .option('--inspect', 'serve the inspector while it runs')
    .addOption(port())
    .addOption(by());

const onStore = (name: string, description: string) =>
  command(name, description).addOption(store().makeOptionMandatory());

const answering = (name: string, description: string) =>
  onStore(name, description)
    .argument('<call>', 'the id of a call, from `runchart pending`')
    .option('-t, --thread <id>', 'its Thread, which saves searching the store')
    .addOption(by());

program.commandsGroup('Run an agent:');

command('demo', 'show the refund example, offline')
  .option('--inspect', 'watch and approve it in the inspector')
  .addOption(port())
  .action(lazily(async () => (await import('./commands/demo.ts')).demo));

running('run', 'answer a prompt, or chat if there is none')
  .argument('[prompt]', 'the prompt, or - to read it from standard input')
  .option('-t, --thread <id>', 'the Thread to continue or start in the store')
  .option('--owner <owner>', 'who a new Thread belongs to')
  .action(lazily(async () => (await import('./commands/run.ts')).run));

running('resume', 'go on after an answer or a crash')
  .option('-t, --thread <id>', 'the Thread')
  .addOption(
    new Option('-w, --watch', 'resume every Thread as it falls due, until interrupted').conflicts([
      'thread',
      'states',
      'inspect',
      'port',
      'by',
    ]),
  )
  .addOption(
    new Option('--concurrency <count>', 'with --watch, Runs at once (default: 10)')
      .argParser(count)
      .conflicts('thread'),
  )
  .action(lazily(async () => (await import('./commands/run.ts')).resume));

program.commandsGroup('Work on a store:');

onStore('threads', 'list Threads, newest first')
  .option('--owner <owner>', "only this owner's")
  .addOption(new Option('--status <status>', 'only those with this status').choices(STATUSES))
  .option('--due', 'only those that a Run could go on with')
  .option('-n, --limit <count>', 'at most this many', count, 50)
  .action(lazily(async () => (await import('./commands/threads.ts')).threads));

onStore('pending', 'list what waits, and calls whose outcome is unknown')
  .option('--owner <owner>', "only this owner's")
  .option('-t, --thread <id>', "only this Thread's")
  .action(lazily(async () => (await import('./commands/threads.ts')).pending));

answering('approve', 'approve a call')
  .option('--args <json>', "arguments to run it with, in place of the model's")
  .option('--always', "also approve this Thread's later calls like it")
  .action(lazily(async () => (await import('./commands/answer.ts')).approve));

answering('deny', 'deny a call')
  .option('--reason <text>', 'what the model is told')
  .action(lazily(async () => (await import('./commands/answer.ts')).deny));

answering('resolve', 'give a client or unknown call its result')
  .argument('<json>', 'the result')
  .action(lazily(async () => (await import('./commands/answer.ts')).resolve));

answering('reject', 'fail a client or unknown call')
  .argument('<message>', 'what the model is told')
  .action(lazily(async () => (await import('./commands/answer.ts')).reject));

onStore('signal', 'send a signal to a tool that waits for it, or will')
  .argument('<name>', 'the name that the tool gives to ctx.waitFor')
  .argument('[json]', 'its value')
  .requiredOption('-t, --thread <id>', 'the Thread')
  .action(lazily(async () => (await import('./commands/answer.ts')).signal));

onStore('prune', 'delete old Threads that have ended')
  .requiredOption('--before <when>', 'last written before a date (2027-01-31) or an age (90d)', moment)
  .addOption(new Option('--status <status>', 'only those with this status').choices(ENDINGS))
  .action(lazily(async () => (await import('./commands/prune.ts')).prune));

command('inspect', 'open a store in the inspector')
  .argument('[agent]', 'an agent with which to resume a Thread once it is answered')
  .addOption(store())
  .addOption(model())
  .addOption(port())
  .action(lazily(async () => (await import('./commands/inspect.ts')).inspect));

command('worker', 'work on Runs from a Temporal task queue')
  .argument('<agent>', AGENT)
  .addOption(store())
  .addOption(model())
  .addOption(new Option('--address <host:port>', "Temporal's (default: 127.0.0.1:7233)").env('TEMPORAL_ADDRESS'))
  .addOption(new Option('--namespace <name>', '(default: default)').env('TEMPORAL_NAMESPACE'))
  .option('--task-queue <name>', "(default: runchart- and the agent's name)")
  .option('--concurrency <count>', 'Runs at once (default: 100)', count)
  .action(lazily(async () => (await import('./commands/worker.ts')).worker));

program.commandsGroup('See and test the machines:');

command('chart', 'print a statechart')
  .addArgument(new Argument('<machine>', 'which one').choices(['run', 'tool-call']))
  .addOption(new Option('-f, --format <format>', 'its format').choices(['svg', 'mermaid', 'json']).default('svg'))
  .action(lazily(async () => (await import('./commands/chart.ts')).chart));

command('paths', 'explore every path of a scenario')
  .argument('<agent>', AGENT)
  .argument('[scenario]', "a module, or a .yaml or .json file (default: the agent's `scenario` export)")
  .option('-t, --thread <id>', 'take the conversation from this stored Thread')
  .addOption(store())
  .option('--replay <path>', 'play only this path, a JSON list of choices as a failure prints it')
  .option('--invariant <name>', 'with --replay, check only this invariant')
  .option('--report <file>', 'where to write the HTML report', 'runchart-paths.html')
  .option('--no-report', 'write none')
  .option('--max-states <count>', 'stop, incomplete, at this many states', count)
  .option('--max-depth <count>', 'and at paths of this many choices', count)
  .action(lazily(async () => (await import('./commands/paths.ts')).paths));

program.commandsGroup('Help:').helpCommand('help [command]', "show a command's options");
