import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { scratch } from './scratch.ts';
import { eventually, sleepers } from './shell-suite.ts';

/** The arguments for a host process that makes one call with the built package, and prints what came of it. */
const host = (maker: string, root: string, tool: string, args: object): string[] => [
  '--input-type=module',
  '-e',
  `import { createAgent } from 'runchart';
  import { environmentTools, ${maker} } from 'runchart/environment';
  import { functionModel } from 'runchart/testing';
  const model = functionModel(({ results }) => results[0]?.value ?? { calls: [${JSON.stringify({ tool, args })}] });
  const bindings = { environment: ${maker}({ root: ${JSON.stringify(root)} }), policy: () => 'allow' };
  const before = process.resourceUsage().maxRSS;
  const { output } = await createAgent({ model, capabilities: [environmentTools()] }).run('Go.', { bindings });
  console.log(JSON.stringify({ output, grewMiB: (process.resourceUsage().maxRSS - before) / 1024 }));`,
];

const resultOf = async (args: string[]): Promise<{ output: string; grewMiB: number }> =>
  JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);

test('a search finds its thread, which then lets the process end', async () => {
  const { root } = scratch({ a: 'needle' });
  expect((await resultOf(host('localEnvironment', root, 'search_files', { pattern: 'ne+' }))).output).toBe(
    'a:1:needle',
  );
});

describe.each(['localEnvironment', 'sandboxEnvironment'])('%s', (maker) => {
  test('1 GB of output takes no more memory than a little', async () => {
    const command = 'yes | head -c 1000000000; echo last';
    const { output, grewMiB } = await resultOf(host(maker, scratch().root, 'shell', { command }));
    expect(output).toMatch(/1000000005 bytes in all.*last\n$/s);
    expect(grewMiB).toBeLessThan(40);
  });

  test('a command dies with its host', async () => {
    const { sleep, count } = sleepers();
    const child = spawn(process.execPath, host(maker, scratch().root, 'shell', { command: `${sleep} & ${sleep}` }));
    try {
      await eventually(() => expect(count()).toBe(2));
    } finally {
      child.kill('SIGKILL');
      await once(child, 'exit');
    }
    await eventually(() => expect(count()).toBe(0));
  });
});
