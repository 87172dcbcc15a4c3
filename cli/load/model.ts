import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { type Model, optionalPeer, RunchartError } from 'runchart';

type Provider = { languageModel(id: string): Model };

/** From the agent's project, else the current folder, else beside runchart, which may be installed globally. */
function loadProvider(name: string, agentPath: string): Promise<Record<string, unknown>> {
  const require = createRequire(import.meta.url);
  const paths = [resolve(agentPath, '..'), process.cwd(), import.meta.dirname];
  const id = `@ai-sdk/${name}`;
  return optionalPeer(id, `The provider '${name}'`, async () => require(require.resolve(id, { paths })));
}

function refuse(problem: string): never {
  throw new RunchartError('invalid_definition', problem);
}

async function compatibleModel(name: string, agentPath: string): Promise<Model> {
  const [, baseURL, id] = /^([^#]+)#(.+)$/.exec(name) ?? [];
  if (!id || !baseURL || !URL.canParse(baseURL)) {
    refuse("A model's URL must end in # and its id, as in http://127.0.0.1:11434/v1#llama3.");
  }
  const { createOpenAICompatible } = await loadProvider('openai-compatible', agentPath);
  // A key of its own, so that a URL in a spec is never sent the key of another provider.
  const settings = { name: 'compatible', baseURL, apiKey: process.env.RUNCHART_API_KEY, includeUsage: true };
  return (createOpenAICompatible as (settings: object) => Provider)(settings).languageModel(id);
}

/** `provider:id`, an OpenAI-compatible `URL#id`, or `test` for a model that needs no network. */
export async function loadModel(given: string, agentPath: string): Promise<Model> {
  const name = given.trim();
  if (name.toLowerCase() === 'test') return (await import('runchart/testing')).testModel();
  if (/^https?:\/\//i.test(name)) return compatibleModel(name, agentPath);
  const [, providerName, id] = /^([a-z][a-z\d-]*): ?(\S+)$/i.exec(name) ?? [];
  if (!id || !providerName) {
    refuse(`The model '${name}' must be provider:id, such as openai:gpt-5, or an OpenAI-compatible URL#id.`);
  }
  const exports = await loadProvider(providerName.toLowerCase(), agentPath);
  const provider = Object.values(exports).find((each): each is Provider => 'languageModel' in Object(each));
  return provider?.languageModel(id) ?? refuse(`The package @ai-sdk/${providerName} has no default provider.`);
}

/** Providers look for their key at the first request, and advise a parameter that a spec does not have. */
export function missingKey({ cause }: Error): RunchartError | undefined {
  const { name, message } = Object(cause) as Partial<Error>;
  if (name !== 'AI_LoadAPIKeyError' && name !== 'AI_LoadSettingError') return undefined;
  const variable = /(\w+) environment variable/.exec(String(message))?.[1];
  return variable
    ? new RunchartError('missing_dependency', `The model needs ${variable}. Set it in the environment.`)
    : undefined;
}
