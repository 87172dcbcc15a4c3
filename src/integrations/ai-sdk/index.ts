export { type StateFromMessagesOptions, stateFromMessages } from './state.ts';
export { fromAiTools } from './tools.ts';
export type { AiTool, AiToolOptions, ToolsFrom } from './types.ts';
