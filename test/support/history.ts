/** A strict provider's view of a request. It imports nothing, so it shares no mistake with the runtime. */

interface Part {
  type?: string;
  text?: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
  output?: { type?: string; value?: unknown };
  providerExecuted?: boolean;
  providerOptions?: unknown;
}

const OUTPUT_TYPES = ['text', 'json', 'error-text', 'error-json', 'content'];

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return /\p{Surrogate}/u.test(value);
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some(([key, item]) => hasLoneSurrogate(key) || hasLoneSurrogate(item));
}

function callProblems({ toolCallId: id = '', toolName: name = '', input }: Part, seen: Set<string>): string[] {
  const problems: string[] = [];
  if (!/^[a-zA-Z0-9_-]{1,64}$/.test(id)) problems.push(`the call id ${JSON.stringify(id)} is not legal`);
  if (seen.has(id)) problems.push(`the call id ${id} is repeated`);
  if (!/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/.test(name)) problems.push(`the name ${JSON.stringify(name)} is not legal`);
  if (Object.prototype.toString.call(input) !== '[object Object]') problems.push('arguments are not an object');
  seen.add(id);
  return problems;
}

function resultProblems({ output }: Part): string[] {
  if (!OUTPUT_TYPES.includes(output?.type ?? '') || output?.value === undefined) return ['a result has no output'];
  const isBlank = output.type?.endsWith('text') && String(output.value).trim() === '';
  return isBlank ? ['a result is blank'] : [];
}

const pairOf = ({ toolName, toolCallId }: Part): string => `${toolName}#${toolCallId}`;

/** Every reason for which a provider could refuse these messages. */
export function historyProblems(prompt: readonly { role: string; content: unknown }[]): string[] {
  const messages = prompt[0]?.role === 'system' ? prompt.slice(1) : prompt;
  const problems: string[] = [];
  const seen = new Set<string>();
  let owed: string[] = [];
  if (messages[0]?.role !== 'user') problems.push('the first message is not from the user');
  if (hasLoneSurrogate(prompt)) problems.push('some text is not well-formed');

  for (const [index, { role, content }] of messages.entries()) {
    const parts = Array.isArray(content) ? (content as Part[]) : [];
    const calls = parts.filter((part) => part.type === 'tool-call' && !part.providerExecuted);
    const results = role === 'tool' ? parts.filter((part) => part.type === 'tool-result') : [];
    const found = [...calls.flatMap((part) => callProblems(part, seen)), ...results.flatMap(resultProblems)];
    if (!['user', 'assistant', 'tool'].includes(role)) found.push(`the role is ${role}`);
    if (parts.every(({ type, text }) => type === 'reasoning' || (type === 'text' && !text?.trim()))) {
      found.push('it is empty');
    }
    // Anthropic refuses blank text beside a call too. A blank part that carries a signature must stay.
    const texts = parts.filter(({ type, providerOptions }) => type === 'text' && !providerOptions);
    const hasText = parts.some(({ type, text }) => type === 'text' && text?.trim());
    if (texts.length > 0 && !hasText) found.push('its only text is blank');
    const given = results.map(pairOf);
    if (given.join(' ') !== owed.join(' ')) found.push(`it should answer [${owed}] and answers [${given}]`);
    owed = calls.map(pairOf);
    problems.push(...found.map((problem) => `message ${index}: ${problem}`));
  }
  if (owed.length > 0) problems.push(`the last calls have no results: ${owed}`);
  return problems;
}
