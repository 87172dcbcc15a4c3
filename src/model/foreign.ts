// What another provider put into history, in a form that this one takes.
import { isSameJson, type Json } from '../base/json.ts';
import { leftOut, type Message, type ToolCallPart, type ToolResultPart, textPart } from '../thread/messages.ts';
import type { Api, Dialect } from './dialect.ts';
import { isRunByProvider, noteAbout, RUN_BY_ANTHROPIC } from './provider-calls.ts';
import type { SpecMessage, ToolDeclaration } from './spec.ts';

type AnyPart = Message['content'][number];

/** The API whose package writes its signatures and ids under each name. */
const SIGNED_BY: Readonly<Record<string, Api>> = {
  anthropic: 'anthropic',
  openai: 'responses',
  azure: 'responses',
  google: 'google',
  vertex: 'google',
  googleVertex: 'google',
  bedrock: 'bedrock',
  amazonBedrock: 'bedrock',
};

const signersOf = (part: AnyPart): Api[] =>
  Object.keys(part.providerOptions ?? {}).flatMap((name) => SIGNED_BY[name] ?? []);

function isSignedByAnother(part: AnyPart, api: Api): boolean {
  const signers = signersOf(part);
  return signers.length > 0 && !signers.includes(api);
}

/** Whether this API can be sent a call that a provider ran: only the one that ran it can. */
function takesCall(part: ToolCallPart | ToolResultPart, api: Api, tools: readonly ToolDeclaration[]): boolean {
  const declared = tools.find(({ name }) => name === part.toolName);
  const maker = declared?.type === 'provider' ? (declared.id.split('.')[0] as string) : undefined;
  if (RUN_BY_ANTHROPIC.test(part.toolCallId)) return api === 'anthropic';
  if (maker !== undefined && SIGNED_BY[maker] === undefined) return maker === 'gateway' || api === 'responses';
  if (api === 'google') return signersOf(part).includes(api);
  if (api !== 'responses' || isSignedByAnother(part, api)) return false;
  // OpenAI's ids have a prefix, but for the one that its package makes up for a call that waits for approval.
  return /^[a-z]+_/.test(part.toolCallId) || part.toolName.startsWith('mcp.') || signersOf(part).includes(api);
}

const GO_ON: SpecMessage = { role: 'user', content: [textPart('[Go on.]')] };

/** Another provider's reasoning is left out, and the calls that it ran become notes. */
export function withoutForeign(
  prompt: readonly SpecMessage[],
  { api }: Dialect,
  tools: readonly ToolDeclaration[],
): SpecMessage[] {
  const taken = new Map<string, boolean>();

  function fitPart(part: AnyPart, role: string): AnyPart | [] {
    if (isRunByProvider(part, role)) {
      const run = part as ToolCallPart | ToolResultPart;
      if (!taken.has(run.toolCallId)) taken.set(run.toolCallId, takesCall(run, api, tools));
      return taken.get(run.toolCallId) ? part : noteAbout(run);
    }
    switch (part.type) {
      case 'reasoning':
      case 'reasoning-file': {
        const needsSignature = api === 'anthropic' || api === 'responses';
        return isSignedByAnother(part, api) || (needsSignature && !part.providerOptions) ? [] : part;
      }
      case 'custom':
        return (SIGNED_BY[part.kind.split('.')[0] as string] ?? api) === api ? part : [];
      case 'text':
        return part.text.trim() === '' && isSignedByAnother(part, api) ? [] : part;
      case 'file':
        return api === 'google' ? part : leftOut(part, 'this model cannot be sent a file that a model made');
      case 'tool-approval-response':
        return api === 'responses' ? part : [];
      default:
        return part;
    }
  }

  const fitted = prompt.flatMap((message) => {
    if (message.role === 'system' || message.role === 'user') return message;
    const content = (message.content as readonly AnyPart[]).flatMap((part) => fitPart(part, message.role));
    return content.length > 0 ? { ...message, content } : [];
  });
  // A turn that another provider left open would be taken for the start of this model's reply.
  const end = fitted.at(-1);
  if (end?.role === 'assistant' && !isSameJson(end.content as Json, prompt.at(-1)?.content as Json)) fitted.push(GO_ON);
  return fitted;
}
