export { type ChatHandler, chatHandler, chatThreadId } from './handler.ts';
export type { Caller, ChatOptions } from './options.ts';
export type { ApprovalDescriptor, ChatMessage, ChatPart } from './parts.ts';
