import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { type FixtureResponse, LLMock } from '@copilotkit/aimock';
import { onTestFinished } from 'vitest';

/** A request's body, as the provider's package wrote it. */
// biome-ignore lint/suspicious/noExplicitAny: tests read the wire formats of five APIs
export type Wire = any;

export interface Exchange {
  readonly body: Wire;
  readonly streamed: boolean;
  readonly response: ServerResponse;
  /** What aimock answers to this request, given a fixture. */
  mock(fixture: FixtureResponse): Promise<Response>;
}

/** An aimock fixture, or a function for what aimock cannot say. */
export type Reply = FixtureResponse | ((exchange: Exchange) => unknown);

const SSE = { 'content-type': 'text/event-stream' };
const eventsText = (events: readonly object[]) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');

export const status =
  (code: number, body: object, headers: Record<string, string> = {}): Reply =>
  ({ response }) =>
    response.writeHead(code, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

/** A reply that is written out in both of its forms. */
export const written =
  (body: object, events: readonly object[]): Reply =>
  ({ streamed, response }) =>
    streamed
      ? response.writeHead(200, SSE).end(eventsText(events))
      : response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));

/** aimock's reply up to `marker` (in a stream, to the end of that event), and then a lost connection, an end or an event. */
export const cutAt =
  (marker: string, fixture: FixtureResponse, then: 'drop' | 'end' | object): Reply =>
  async ({ streamed, response, mock }) => {
    const whole = await (await mock(fixture)).text();
    const at = whole.indexOf(marker);
    if (at < 0) throw new Error(`The reply does not hold ${marker}: ${whole}`);
    const start = whole.slice(0, streamed ? whole.indexOf('\n\n', at) + 2 : at);
    response.writeHead(200, streamed ? SSE : { 'content-type': 'application/json' });
    if (then === 'drop') response.write(start, () => response.socket?.end());
    else response.end(start + (then === 'end' ? '' : eventsText([then])));
  };

/** Gives one reply to each request, in order, and keeps the bodies as they were sent. It closes with the test. */
export async function serve(...replies: Reply[]): Promise<{ url: string; requests: Wire[] }> {
  const aimock = new LLMock({ host: '127.0.0.1', port: 0, chunkSize: 8, logLevel: 'silent' });
  await aimock.start();
  const requests: Wire[] = [];
  const server = createServer(async (request, response) => {
    const body: Wire = await json(request);
    const reply = replies[requests.push(body) - 1] ?? status(404, { error: { message: 'No reply is left.' } });
    const mock = (fixture: FixtureResponse): Promise<Response> => {
      aimock.clearFixtures().addFixture({ match: { predicate: () => true }, response: fixture });
      const headers = { 'content-type': 'application/json' };
      return fetch(aimock.url + request.url, { method: 'POST', headers, body: JSON.stringify(body) });
    };
    if (typeof reply === 'function') {
      await reply({ body, streamed: body.stream === true || /alt=sse/.test(`${request.url}`), response, mock });
      return;
    }
    const answer = await mock(reply);
    const headers = [...answer.headers].filter(([name]) => name === 'content-type' || name === 'retry-after');
    response.writeHead(answer.status, Object.fromEntries(headers)).end(await answer.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await aimock.stop();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
