export { type ChatLink, type ChatLinkOptions, type ChatLinkState, connectChat } from './connect.ts';
export type { Unsent } from './outbox.ts';
export type { CallMetadata, CallWait } from './protocol.ts';
export { partsOf, type ShownCall, type ShownPart, waitingCalls } from './view.ts';
