// A coding agent fixes a failing test in a scratch folder, inside the sandbox. It needs Linux with bubblewrap.
//
//   npx tsx --conditions=runchart-source examples/coding/main.ts
import { rm } from 'node:fs/promises';
import type { CallResult } from 'runchart';
import type { ShellResult } from 'runchart/environment';
import { codingAgent, codingBindings } from './agent.ts';
import { scratchProject } from './project.ts';
import { scriptedModel } from './scripted-model.ts';
import { runUnattended } from './unattended.ts';

function describe({ tool, args, outcome, value }: CallResult): string {
  const { command, pattern, path } = args as Record<string, string | undefined>;
  const ending = tool === 'shell' && outcome === 'ok' ? `exit code ${(value as ShellResult).exitCode}` : outcome;
  return `${tool.padEnd(13)} ${JSON.stringify(command ?? pattern ?? path).padEnd(18)} ${ending}`;
}

const root = await scratchProject();
try {
  const agent = codingAgent(scriptedModel());
  const show = (call: CallResult): void => console.log(describe(call));
  const result = await runUnattended(agent, 'A test fails. Fix it.', codingBindings(root), show);
  console.log(`\n${result.outputOrThrow()}`);
} finally {
  await rm(root, { recursive: true });
}
