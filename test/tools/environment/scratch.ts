import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { type Bindings, type CallResult, createAgent, type Environment, type RunOptions } from 'runchart';
import { type EnvironmentToolsOptions, environmentTools, localEnvironment } from 'runchart/environment';
import { functionModel } from 'runchart/testing';
import { onTestFinished } from 'vitest';

export const CANARY = 'canary-7f3a';

type Files = Record<string, string | Uint8Array>;
type Call = { tool: string; args: object };

/** An agent whose model makes these calls in one step and then stops. */
export function agentMaking(calls: Call[], options?: EnvironmentToolsOptions) {
  const model = functionModel(({ step }) => (step === 0 ? { calls } : 'Done.'));
  return { model, agent: createAgent({ model, capabilities: [environmentTools(options)] }) };
}

/** Makes one call, allowed by the policy. `seen` is what the model got, and `text` the same as a string. */
export async function callIn(
  environment: Environment,
  tool: string,
  args: object,
  more: Bindings = {},
  options?: RunOptions,
) {
  const { agent, model } = agentMaking([{ tool, args }]);
  const result = await agent.run('Go.', { ...options, bindings: { environment, policy: () => 'allow', ...more } });
  const seen = model.requests.at(-1)?.results[0]?.value;
  return { ...(result.calls[0] as CallResult), seen, text: String(seen), result };
}

/** A root with these files. Beside it lies a folder whose name starts the same, with a canary in secret.txt. */
export function scratch(files: Files = {}) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'runchart-test-')));
  onTestFinished(() => rmSync(base, { recursive: true, force: true }));
  const [root, outside] = [join(base, 'root'), join(base, 'root-outside')];
  for (const folder of [root, outside]) mkdirSync(folder);
  writeFileSync(join(outside, 'secret.txt'), CANARY);
  const at = (path: string): string => join(root, path);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  }
  const environment = localEnvironment({ root });
  return {
    base,
    root,
    outside,
    environment,
    at,
    read: (path: string): string => readFileSync(at(path), 'utf8'),
    outsideNow: () => readdirSync(outside).map((name) => [name, readFileSync(join(outside, name), 'utf8')]),
    call: (tool: string, args: object, more?: Bindings) => callIn(environment, tool, args, more),
  };
}

export const UNTOUCHED = [['secret.txt', CANARY]];
