// 300 operations: fifteen on each of twenty systems. They stand in for your monitoring and deployment APIs.
import { z } from 'zod';

export const SYSTEMS = `checkout payments search inventory shipping accounts sessions gateway database cache
  queue scheduler storage mailer billing catalog reviews pricing fraud analytics`.split(/\s+/);

const region = z.enum(['eu', 'us', 'asia']).describe('Where the system runs.');
const lookBack = z.object({
  region,
  minutes: z.number().describe('How far back to look.'),
  filter: z.string().optional().describe('Keeps only the lines that hold this text.'),
});
const change = z.object({ region, reason: z.string().describe('Why this is needed, for the audit trail.') });

const READS = {
  logs: 'Reads the application logs, newest last',
  errors: 'Lists recent exceptions with their counts',
  latency: 'Gives response time percentiles by endpoint',
  traffic: 'Gives requests per second by caller',
  traces: 'Samples the slowest distributed traces',
  alerts: 'Lists the alerts that have fired',
  deploys: 'Lists releases and who made them',
  config: 'Shows changes to settings and feature flags',
  pods: 'Lists instances with their health',
  memory: 'Gives heap and resident memory by instance',
  connections: 'Gives open and waiting connections by pool',
  dependencies: 'Gives the failure rate of outgoing calls',
};
const ACTIONS = {
  restart: 'Restarts every instance, one at a time',
  scale_up: 'Doubles the number of instances',
  roll_back: 'Goes back to the previous release',
};

export const OPERATIONS = SYSTEMS.flatMap((system) =>
  Object.entries({ ...READS, ...ACTIONS }).map(([verb, does]) => ({
    system,
    name: `${system}_${verb}`,
    description: `${does}, for the ${system} system.`,
    acts: verb in ACTIONS,
    input: verb in ACTIONS ? change : lookBack,
  })),
);

export type Operation = (typeof OPERATIONS)[number];

/** Every operation answers with 20 KB of log lines. `done` gets the name of each one that is performed. */
export const fakeCluster = (done: string[]) => (name: string) => {
  const call = done.push(name);
  const line = (_: unknown, at: number): string =>
    `level=info source=${name} request=${call}-${at} status=${at % 17 ? 200 : 503} ms=${(call * 31 + at * 97) % 900}`;
  return Array.from({ length: 400 }, line).join('\n').slice(0, 20_000);
};
