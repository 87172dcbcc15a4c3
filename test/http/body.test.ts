import fc from 'fast-check';
import { agUiHandler } from 'runchart/http';
import { describe, expect, test } from 'vitest';
import { Browser, calling, post, request, saying, shop } from './shop.ts';

const withParts = (...parts: unknown[]) => ({ id: 'chat', messages: [{ id: 'm2', role: 'user', parts }] });
const file = (url: string) => withParts({ type: 'file', mediaType: 'image/png', url });
const raw = (body: RequestInit['body'], headers = {}) => request('', { method: 'POST', body, headers, duplex: 'half' });

describe('a bad request', () => {
  const endless = () => new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(2 ** 20)) });
  const broken = () => new ReadableStream({ pull: (controller) => controller.error(new Error('reset')) });

  test.each<[string, () => Request, number, string]>([
    ['no body', () => raw(null), 400, 'not JSON'],
    ['half a body', () => raw('{"id":'), 400, 'not JSON'],
    ['a body that breaks off', () => raw(broken()), 400, 'broke off'],
    ['no id', () => post({ messages: [] }), 400, 'body.id'],
    ['a long id', () => post(saying('Hi.', 'm', 'x'.repeat(257))), 400, '256 characters'],
    ['no messages', () => post({ id: 'chat' }), 400, 'missing or empty'],
    ['a system message', () => post({ id: 'chat', message: { id: 'm', role: 'system', parts: [] } }), 400, 'role'],
    ['blank text', () => post(saying(' \n')), 400, 'empty'],
    ['a call in a user message', () => post(withParts({ type: 'tool-pay' })), 400, 'parts.0.type'],
    ['a file in a bucket', () => post(file('gs://bucket/key')), 400, 'https URL'],
    ['an empty file', () => post(file('data:image/png;base64,')), 400, 'empty'],
    ['a URL that the model cannot fetch', () => post(file('https://shop.test/a.png')), 400, 'cannot fetch'],
    [
      'answers to no chat',
      () => post({ id: 'chat', message: { id: 'm', role: 'assistant', parts: [] } }),
      404,
      'no such chat',
    ],
    [
      'a form from another site',
      () => raw(JSON.stringify(saying('Hi.')), { origin: 'https://other.test' }),
      415,
      'application/json',
    ],
    ['a declared size over the limit', () => raw('{}', { 'content-length': String(2 ** 26 + 1) }), 413, '64 MiB'],
    ['a body without end', () => raw(endless()), 413, '64 MiB'],
    ['a broken id in the path', () => request('/%E0/messages'), 400, 'percent-encoded'],
    ['another route', () => request('/chat/other'), 404, 'The routes are'],
  ])('%s gets its cause, and starts no Thread', async (_name, make, status, cause) => {
    const { handler, store, errors } = shop([]);
    const response = await handler(make());
    expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(cause)]);
    expect([(await store.list()).threads, errors]).toEqual([[], []]);
  });

  test('a byte order mark and a charset make no difference', async () => {
    const headers = { origin: 'http://shop.test', 'content-type': 'Application/JSON; charset=utf-8' };
    const response = await shop(['Hello.']).handler(raw(`\uFEFF${JSON.stringify(saying('Hi.'))}`, headers));
    expect(await response.text()).toContain('Hello.');
  });
});

type Path = readonly (string | number)[];

const replaced = (value: unknown, [key, ...rest]: Path, by: unknown): unknown =>
  key === undefined
    ? by
    : Object.assign(structuredClone(value) as object, { [key]: replaced((value as never)[key], rest, by) });

const pathsIn = (value: unknown): Path[] =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flatMap(([key, item]) => [[key], ...pathsIn(item).map((path) => [key, ...path])])
    : [];

const notText = fc.jsonValue().filter((value) => typeof value !== 'string');
const notList = fc.jsonValue().filter((value) => !Array.isArray(value));
const badId = fc.oneof(notText, fc.constantFrom('', 'a\0', '\ud800', 'x'.repeat(300), undefined));
const at = (body: object, path: Path, wrong: fc.Arbitrary<unknown>) =>
  wrong.map((by) => JSON.stringify(replaced(body, path, by)));

function garbage(body: object) {
  const whole = JSON.stringify(body);
  return fc.oneof(
    fc.uint8Array(),
    fc.json(),
    fc.nat(whole.length - 1).map((length) => whole.slice(0, length)),
    fc.constantFrom(1, 100, 100_000).map((depth) => '['.repeat(depth) + ']'.repeat(depth)),
  );
}

describe('seeded malformed bodies', () => {
  /** A chat with a call that waits, and the body with which its browser would approve it. */
  async function paused(canAnswer: boolean) {
    const made = shop([calling('refund', { amount: 500 })], { canAnswer: () => canAnswer });
    const browser = new Browser(made.handler);
    await browser.sendMessage({ text: 'Refund.' });
    await browser.answer(true);
    const approving = JSON.parse(JSON.stringify({ id: 'chat', trigger: 'submit-message', messages: browser.messages }));
    return { ...made, approving, before: await made.stored() };
  }

  test('always get a 4xx with a cause, and never change the Thread', async () => {
    const { handler, stored, before, errors, approving } = await paused(true);
    const prompting = saying('Hi.', 'm2');
    const call = ['messages', 1, 'parts', 1];
    const bodies = fc.oneof(
      garbage(approving),
      at(approving, ['id'], badId),
      at(approving, ['trigger'], fc.jsonValue()),
      at(approving, ['messages'], fc.jsonValue()),
      at(approving, ['messages', 1, 'parts'], notList),
      at(approving, [...call, 'toolCallId'], notText),
      at(approving, [...call, 'approval', 'id'], notText),
      at(approving, [...call, 'approval', 'approved'], fc.constantFrom('true', 1, null, [], {})),
      at(prompting, ['messages', 0, 'id'], badId),
      at(prompting, ['messages', 0, 'role'], fc.jsonValue()),
      at(prompting, ['messages', 0, 'parts', 0], fc.jsonValue()),
      at(prompting, ['messages', 0, 'parts', 0, 'text'], notText),
    );
    const refused = async (body: string | Uint8Array): Promise<void> => {
      const response = await handler(raw(body));
      expect([response.status, await response.text()]).toEqual([
        400,
        expect.stringMatching(/not JSON|not valid|missing/),
      ]);
    };
    await fc.assert(fc.asyncProperty(bodies, refused), { seed: 7, numRuns: 400 });
    expect([await stored(), errors]).toEqual([before, []]);
  });

  test('no change to any field lets a browser approve that may not, or brings a 500', async () => {
    const { handler, stored, before, errors, executed, approving } = await paused(false);
    const values = fc.oneof(
      fc.jsonValue(),
      fc.constantFrom('output-available', 'output-error', '__proto__', undefined),
    );
    const harmless = async (path: Path, by: unknown): Promise<void> => {
      const response = await handler(post(replaced(approving, path, by)));
      await response.text();
      expect(response.status).toBeLessThan(500);
    };
    await fc.assert(fc.asyncProperty(fc.constantFrom(...pathsIn(approving)), values, harmless), {
      seed: 7,
      numRuns: 250,
    });
    expect([await stored(), errors, executed]).toEqual([before, [], []]);
  });

  test('of answers alone get a 400 or change nothing, from a browser that may not approve', async () => {
    const { handler, stored, before, errors, approving } = await paused(false);
    const answering = { answers: [approving.messages[1].parts[1]] };
    const changed = fc.tuple(fc.constantFrom(...pathsIn(answering)), fc.jsonValue());
    const bodies = fc.oneof(
      garbage(answering),
      changed.map(([path, by]) => JSON.stringify(replaced(answering, path, by))),
    );
    const statuses = new Set<number>();
    for (const body of fc.sample(bodies, { seed: 7, numRuns: 200 }))
      statuses.add((await handler(request('/chat/answers', { method: 'POST', body }))).status);
    expect([[...statuses].sort(), await stored(), errors]).toEqual([[204, 400, 403], before, []]);
  });
});

describe('seeded malformed bodies for AG-UI', () => {
  const user = (content: unknown) => ({ id: 'm2', role: 'user', content });

  /** A chat with an approval and a client call that wait, and the input that would answer both. */
  async function paused(canAnswer: boolean) {
    const made = shop([{ calls: [{ tool: 'refund', args: { amount: 500 } }, { tool: 'locate' }] }], {
      canAnswer: () => canAnswer,
    });
    const handler = made.serve(agUiHandler);
    const input = { threadId: 'chat', runId: 'run', tools: [], context: [], state: {} };
    const text = await (await handler(post({ ...input, messages: [{ ...user('Refund.'), id: 'm1' }] }))).text();
    const [{ messages }, { outcome }] = text
      .trim()
      .split('\n\n')
      .slice(-2)
      .map((line) => JSON.parse(line.slice(6)));
    const resume = [{ interruptId: outcome.interrupts[0].id, status: 'resolved', payload: { approved: true } }];
    const result = { id: 't', role: 'tool', toolCallId: messages[1].toolCalls[1].id, content: 'Oslo' };
    const approving = { ...input, messages: [...messages, result], resume };
    return { ...made, handler, input, approving, before: await made.stored() };
  }

  test('always get a 400 or a RUN_ERROR with a cause, and never change the Thread', async () => {
    const { handler, stored, before, errors, approving, input } = await paused(true);
    const image = { type: 'image', source: { type: 'data', value: 'AQID', mimeType: 'image/png' } };
    const prompting = { ...input, messages: [user([{ type: 'text', text: 'Hi.' }, image])] };
    const source = ['messages', 0, 'content', 1, 'source'];
    const notTextOrList = notText.filter((value) => !Array.isArray(value));
    const elsewhere = [
      { type: 'url', value: 'gs://bucket/key' },
      { type: 'file', value: 'file-1' },
    ];
    const bodies = fc.oneof(
      garbage(approving),
      at(approving, ['threadId'], badId),
      at(approving, ['runId'], badId),
      at(approving, ['messages'], notList),
      at(approving, ['messages', 1], fc.jsonValue()),
      at(approving, ['messages', 2, 'content'], notTextOrList),
      at(
        approving,
        ['resume'],
        notList.filter((value) => value !== null),
      ),
      at(approving, ['resume', 0, 'interruptId'], notText),
      at(approving, ['resume', 0, 'status'], fc.jsonValue()),
      at(approving, ['resume', 0, 'payload'], fc.jsonValue()),
      at(approving, ['resume', 0, 'payload', 'approved'], fc.constantFrom('true', 1, null, [], {})),
      at(approving, ['resume', 0, 'payload', 'editedArgs'], fc.jsonValue()),
      at(prompting, ['messages', 0, 'id'], badId),
      at(prompting, ['messages', 0, 'content'], fc.oneof(notText, fc.constant(' '))),
      at(prompting, source, fc.oneof(fc.jsonValue(), fc.constantFrom(...elsewhere))),
      at(prompting, [...source, 'value'], fc.oneof(notText, fc.constantFrom('', 'gs://bucket/key'))),
    );
    const refused = async (body: string | Uint8Array): Promise<void> => {
      const response = await handler(raw(body));
      const cause = response.status === 400 ? /not JSON|not valid/ : /"RUN_ERROR".*not valid.*"invalid_input"/;
      expect(await response.text()).toMatch(cause);
    };
    await fc.assert(fc.asyncProperty(bodies, refused), { seed: 7, numRuns: 500 });
    expect([await stored(), errors]).toEqual([before, []]);
  });

  test('no change to any field lets a browser approve that may not, or brings an error for the host', async () => {
    const { handler, stored, errors, executed, approving } = await paused(false);
    const values = fc.oneof(fc.jsonValue(), fc.constantFrom('cancelled', 'tool', '__proto__', undefined));
    const harmless = async (path: Path, by: unknown): Promise<void> => {
      const response = await handler(post(replaced(approving, path, by)));
      expect(await response.text()).toMatch(
        response.status === 400 ? /not valid/ : /"RUN_(FINISHED|ERROR)"[^\n]*\n\n$/,
      );
    };
    await fc.assert(fc.asyncProperty(fc.constantFrom(...pathsIn(approving)), values, harmless), {
      seed: 7,
      numRuns: 300,
    });
    expect((await stored())?.pending).toContainEqual(expect.objectContaining({ tool: 'refund' }));
    expect([errors, executed]).toEqual([[], []]);
  });
});
