export type { ClientConfig, HttpConfig, McpConfig, McpToolOptions, StdioConfig } from './config.ts';
export { type McpServer, mcp } from './server.ts';
