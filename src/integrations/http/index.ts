export type { CallMetadata, CallWait } from '../chat/protocol.ts';
export { agUiHandler } from './ag-ui/handler.ts';
export { type ChatOptions, chatHandler } from './ai-sdk/handler.ts';
export type { ChatMessage, ChatPart } from './ai-sdk/parts.ts';
export { chatThreadId } from './chat.ts';
export type { ChatHandler } from './handler.ts';
export type { Caller, HandlerOptions } from './options.ts';
