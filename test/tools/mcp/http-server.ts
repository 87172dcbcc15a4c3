import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import type { McpServer } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';

/** A loopback server for the length of one test. */
export async function listen(handle: (request: IncomingMessage, response: ServerResponse) => unknown) {
  const http = createServer(handle).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const stop = (): void => http.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(http.address() as AddressInfo).port}`, stop, http };
}

/** The official server behind sessions. `intercept` may answer a request in its place. */
export async function withSessions(
  make: () => McpServer,
  intercept?: (method: unknown, response: ServerResponse) => unknown,
) {
  const sessions = new Map<string, NodeStreamableHTTPServerTransport>();
  const log: { method: unknown; session: unknown; token: unknown }[] = [];
  const listening = await listen(async (request, response) => {
    const body = request.method === 'POST' ? ((await json(request)) as { method?: string }) : undefined;
    const session = request.headers['mcp-session-id'] as string | undefined;
    const method = body?.method ?? request.method;
    log.push({ method, session, token: request.headers.authorization });
    if (intercept?.(method, response)) return;
    if (session) return sessions.get(session)?.handleRequest(request, response, body) ?? response.writeHead(404).end();
    const transport: NodeStreamableHTTPServerTransport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await make().connect(transport);
    return transport.handleRequest(request, response, body);
  });
  return {
    ...listening,
    sessions,
    log,
    count: (method: string) => log.filter((entry) => entry.method === method).length,
  };
}
