// Anthropic's rules for counting and caching a prompt, as they are for Claude Sonnet 4.5. Entries never expire here.
import { hash } from 'node:crypto';

export interface Block {
  readonly [key: string]: unknown;
  readonly cache_control?: { readonly ttl?: string } | null;
}

export interface MessagesRequest extends Block {
  readonly tools?: readonly Block[];
  readonly system?: string | readonly Block[];
  readonly messages: readonly { readonly role: string; readonly content: string | readonly Block[] }[];
}

const WINDOW = 200_000;
const MAX_MARKS = 4;
const LOOK_BACK = 20;
const MIN_CACHED = 1024;

export class Refusal extends Error {}

/** In place of a tokenizer, four bytes of JSON are a token. */
export const tokensIn = (value: unknown): number => Math.ceil(Buffer.byteLength(JSON.stringify(value)) / 4);

const blocksIn = (content: string | readonly Block[] = []): readonly Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

/** For each block, the prefix that ends with it: tools first, then the system prompt, then the messages. */
function prefixesOf({ model, tools, system, messages, tool_choice, cache_control }: MessagesRequest) {
  const sections = [{ role: 'tools', content: tools }, { role: 'system', content: system }, ...messages];
  const blocks = sections.flatMap(({ role, content }, at) =>
    // A change of `tool_choice` spoils the cached messages, and not what comes before them.
    blocksIn(content).map((block) => ({ block, place: [role, at > 1 && tool_choice] })),
  );
  let [key, tokens] = [String(model), 0];
  return blocks.map(({ block: { cache_control: mark, ...block }, place }, at) => {
    key = hash('sha256', JSON.stringify([key, place, block]));
    tokens += tokensIn(block);
    // A mark on the request stands for one on its last block.
    return { key, tokens, mark: mark ?? (at === blocks.length - 1 ? cache_control : undefined) };
  });
}

/** Returns a function that gives the input tokens of each request, as the API reports them. */
export function promptCache() {
  const cached = new Set<string>();
  return (request: MessagesRequest) => {
    const prefixes = prefixesOf(request);
    const total = prefixes.at(-1)?.tokens ?? 0;
    const marked = prefixes.filter(({ mark }) => mark);
    if (marked.length > MAX_MARKS)
      throw new Refusal(`A maximum of ${MAX_MARKS} blocks with cache_control may be provided. Found ${marked.length}.`);
    if (marked.some(({ mark }) => mark?.ttl === '1h')) throw new Refusal('This mock has no price for a ttl of 1h.');
    if (total > WINDOW) throw new Refusal(`prompt is too long: ${total} tokens > ${WINDOW} maximum`);

    // Entries are written only at marks, and each mark looks for one among the 20 blocks that end with its own.
    const ends = marked.filter(({ tokens }) => tokens >= MIN_CACHED);
    const inReach = ends.flatMap((end) => prefixes.slice(0, prefixes.indexOf(end) + 1).slice(-LOOK_BACK));
    const read = Math.max(0, ...inReach.filter(({ key }) => cached.has(key)).map(({ tokens }) => tokens));
    const written = (ends.at(-1)?.tokens ?? 0) - read;
    for (const { key } of ends) cached.add(key);
    return {
      input_tokens: total - read - written,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: written,
    };
  };
}
