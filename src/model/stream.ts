import type { Content, Generation, StreamPart } from './spec.ts';

type Block = Extract<Content, { type: 'text' | 'reasoning' }>;

/** Hears of the calls that we must answer, as their arguments come. The stream waits for any promise that it gives. */
export interface CallListener {
  text(text: string): Promise<void> | undefined;
  begin(toolCallId: string): void;
  grow(toolCallId: string, tool: string, text: string): Promise<void> | undefined;
  whole(call: Extract<Content, { type: 'tool-call' }>): void;
}

export interface Listener {
  readonly watcher: CallListener | undefined;
  /** What has arrived so far, kept here so that a cancel can save the partial text. */
  readonly generation: Generation;
  /** Set by the owner when it no longer wants the stream. */
  readonly stopped: boolean;
  heard(): void;
  readonly delta: ((type: 'text-delta' | 'reasoning-delta', text: string) => void) | undefined;
}

/** Reads a provider's stream into `listener.generation`. An error part is thrown. */
export async function readStream(reader: ReadableStreamDefaultReader<StreamPart>, listener: Listener): Promise<void> {
  const { generation, watcher } = listener;
  const { content } = generation;
  const blocks = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };
  let begun: Map<string, string> | undefined;

  function blockOf(type: Block['type'], id: string): Block {
    let block = blocks[type].get(id);
    if (block === undefined) {
      block = { type, text: '', providerMetadata: undefined };
      blocks[type].set(id, block);
      content.push(block);
    }
    return block;
  }

  for (let next = await reader.read(); !next.done && !listener.stopped; next = await reader.read()) {
    const part = next.value;
    let busy: Promise<void> | undefined;
    listener.heard();
    switch (part.type) {
      case 'text-delta':
      case 'reasoning-delta': {
        const block = blockOf(part.type === 'text-delta' ? 'text' : 'reasoning', part.id);
        if (part.providerMetadata) block.providerMetadata = part.providerMetadata;
        if (!part.delta) break;
        block.text += part.delta;
        listener.delta?.(part.type, part.delta);
        if (block.type === 'text') busy = watcher?.text(part.delta);
        break;
      }
      case 'text-start':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        const block = blockOf(type, part.id);
        if (part.providerMetadata) block.providerMetadata = part.providerMetadata;
        // Chat providers use one id for every block of a kind.
        if (part.type.endsWith('end')) blocks[type].delete(part.id);
        break;
      }
      case 'tool-input-start':
        begun ??= new Map();
        if (part.providerExecuted) break;
        begun.set(part.id, part.toolName);
        watcher?.begin(part.id);
        break;
      case 'tool-input-delta': {
        const tool = begun?.get(part.id);
        if (tool !== undefined && part.delta) busy = watcher?.grow(part.id, tool, part.delta);
        break;
      }
      case 'tool-call':
        begun?.delete(part.toolCallId);
        content.push(part);
        watcher?.whole(part);
        break;
      case 'tool-result':
      case 'tool-approval-request':
      case 'file':
      case 'reasoning-file':
      case 'custom':
      case 'source':
        content.push(part);
        break;
      case 'stream-start':
        generation.warnings = part.warnings;
        break;
      case 'finish':
        generation.finishReason = part.finishReason;
        generation.usage = part.usage;
        generation.providerMetadata = part.providerMetadata;
        break;
      case 'error':
        throw part.error;
    }
    if (busy) await busy;
  }

  // Some providers never emit a call that the token limit cut off, and the model must be told about it.
  if (generation.finishReason?.unified === 'length') {
    for (const [toolCallId, toolName] of begun ?? [])
      content.push({ type: 'tool-call', toolCallId, toolName, input: '' });
  }
}
