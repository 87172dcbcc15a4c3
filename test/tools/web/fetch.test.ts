// Every URL here is a loopback server of the test's own, and every name is resolved by the test to 127.0.0.1.
import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type Bindings, createAgent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { type HttpWebOptions, httpWeb, webTools } from 'runchart/web';
import { describe, expect, test, vi } from 'vitest';
import { listen } from '../mcp/http-server.ts';

const lookup = async () => [{ address: '127.0.0.1', family: 4 }];
const web = (options?: HttpWebOptions) => httpWeb({ lookup, allowPrivate: ['site.test', 'other.test'], ...options });

async function site(handle: RequestListener) {
  const { url: literal, http } = await listen(handle);
  const connections = vi.fn();
  http.on('connection', connections);
  const as = (host: string) => literal.replace('127.0.0.1', host);
  return { url: as('site.test'), as, connections };
}

const serving = (type: string, body: string | Buffer) =>
  site((_, response) => response.writeHead(200, { 'content-type': type }).end(body));
const redirecting = (location: string) => site((_, response) => response.writeHead(302, { location }).end());

async function fetchPage(url: string, bindings: Bindings = {}, encoding?: string) {
  const model = functionModel(({ step }) =>
    step === 0 ? { calls: [{ tool: 'fetch_page', args: { url, encoding } }] } : 'done',
  );
  const result = await createAgent({ model, capabilities: [webTools()] }).run('go', {
    bindings: { web: web(), policy: () => 'allow', ...bindings },
  });
  return { ...result, outcome: result.calls[0]?.outcome, seen: model.requests[1]?.results[0]?.value };
}

describe('addresses', () => {
  test.each(['127.0.0.1', '2130706433', 'inner.test'])(
    'by default, %s is refused before any connection',
    async (host) => {
      const { as, connections } = await serving('text/plain', 'inner');
      await expect(httpWeb({ lookup }).fetch(as(host))).rejects.toThrow(/is not a public address/);
      expect(connections).not.toHaveBeenCalled();
    },
  );

  test.each(['127.0.0.1', 'inner.test'])('a redirect to %s is refused before any connection', async (host) => {
    const inner = await serving('text/plain', 'inner');
    const outer = await redirecting(inner.as(host));
    await expect(web().fetch(outer.url)).rejects.toThrow(`${host} is not a public address`);
    expect([outer.connections.mock.calls.length > 0, inner.connections.mock.calls.length]).toEqual([true, 0]);
  });

  test('a name is looked up once, by the socket, so no second answer can differ from the checked one', async () => {
    const { url } = await serving('text/plain', 'hello');
    const counted = vi.fn(lookup);
    const { data } = await web({ lookup: counted, allowPrivate: ['127.0.0.0/8'] }).fetch(url);
    expect([String(data), counted.mock.calls.length]).toEqual(['hello', 1]);
  });

  test('a misspelt option or range is refused', () => {
    expect(() => httpWeb({ allowPrivate: ['10.0.0.0/99'] })).toThrow(/allowPrivate must be/);
    expect(() => httpWeb({ maxByte: 1 } as never)).toThrow(/maxByte is not known/);
    expect(() => httpWeb({ userAgent: '検索/1' })).toThrow(/userAgent must be printable ASCII/);
  });
});

describe('bounds', () => {
  test('a body with no end is cut', async () => {
    const chunk = Buffer.alloc(2 ** 17);
    const { url } = await site((_, response) => response.on('drain', () => response.write(chunk)).write(chunk));
    const { data, truncated } = await web({ maxBytes: 500_000 }).fetch(url);
    expect([data.length, truncated]).toEqual([500_000, true]);
  });

  test.each([
    [1000, false],
    [2 ** 24, true],
  ])('%i bytes are counted after decompression', async (size, truncated) => {
    const { url } = await site((_, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(size))),
    );
    const response = await web({ maxBytes: 1000 }).fetch(url);
    expect([response.data.length, response.truncated]).toEqual([1000, truncated]);
  });

  test('the time limit covers a silent resolver, a silent server and a stalled body', async () => {
    const silent = await site(() => {});
    const stalled = await site((_, response) => response.write('a'));
    const fetches = [
      web({ timeoutMs: 100, lookup: () => new Promise(() => {}) }).fetch(silent.url),
      web({ timeoutMs: 100 }).fetch(silent.url),
      web({ timeoutMs: 100 }).fetch(stalled.url),
    ];
    await Promise.all(fetches.map((each) => expect(each).rejects.toThrow(/limit of 100 ms/)));
  });

  test('an abort closes the connection', async () => {
    const controller = new AbortController();
    const closed = vi.fn();
    const { url } = await site((request) => {
      request.socket.on('close', closed);
      controller.abort(new Error('Not wanted'));
    });
    await expect(web().fetch(url, { signal: controller.signal })).rejects.toThrow('Not wanted');
    await vi.waitFor(() => expect(closed).toHaveBeenCalled(), 30_000);
  });

  test('a loop of redirects ends', async () => {
    await expect(web().fetch((await redirecting('/again')).url)).rejects.toThrow(/limit of 5/);
  });
});

describe('fetch_page', () => {
  test('gives a page as Markdown, with links from where the redirects ended', async () => {
    const { url } = await site((request, response) =>
      request.url === '/'
        ? response.writeHead(301, { location: '/docs/' }).end()
        : response
            .writeHead(200, { 'content-type': 'text/html' })
            .end('<title>Docs</title><h1>Grüße</h1><a href="a">A</a>'),
    );
    expect((await fetchPage(url)).seen).toBe(`Title: Docs\nURL: ${url}/docs/\n\n# Grüße\n\n[A](${url}/docs/a)`);
  });

  test.each(['application/octet-stream', 'binary/octet-stream'])(
    'gives a PDF sent as %s as text, by its name',
    async (type) => {
      const { url } = await serving(type, readFileSync(join(import.meta.dirname, '../documents/samples/report.pdf')));
      expect((await fetchPage(`${url}/report.pdf?v=2`)).seen).toContain('Sales in Zürich rose.');
    },
  );

  test.each(['image/gif', 'image/jpeg', 'application/octet-stream'])(
    'gives a GIF sent as %s as a GIF',
    async (type) => {
      const { url } = await serving(type, Buffer.from('R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw==', 'base64'));
      expect((await fetchPage(url)).seen).toMatchObject([{ mediaType: 'image/gif' }]);
    },
  );

  test('keeps what only claims to be an image from the model', async () => {
    const { url } = await serving('image/png', '<h1>Sign in</h1>');
    expect((await fetchPage(url)).seen).toBe('The file is no PNG, JPEG, GIF or WebP image.');
  });

  test('an offset goes on in the page as the Run fetched it, until the Run has read its end or starts over', async () => {
    let version = 0;
    const { url } = await site((_, response) =>
      response.writeHead(200, { 'content-type': 'text/plain' }).end(String(++version).repeat(150_000)),
    );
    async function versionsAt(...offsets: number[]) {
      const model = functionModel(({ step }) =>
        step < offsets.length ? { calls: [{ tool: 'fetch_page', args: { url, offset: offsets[step] } }] } : 'done',
      );
      const agent = createAgent({ model, capabilities: [webTools()], permissions: { 'web/*': 'allow' } });
      const { calls } = await agent.run('go', { bindings: { web: web() } });
      return calls.map(({ value }) => Number(String(value).split('\n\n')[1]?.[0]));
    }
    expect(await versionsAt(0, 60_000, 120_000, 60_000, 0, 60_000)).toEqual([1, 1, 1, 2, 3, 3]);
    expect(await versionsAt(60_000)).toEqual([4]);
  });

  test.each([
    ['has moved its text is refused once', 'A new first line. ', ['ok', 'failed', 'ok']],
    ['is the same goes on', '', ['ok', 'ok', 'ok']],
  ])('after a pause, an offset in a page that %s', async (_, added, expected) => {
    let fetches = 0;
    const page = Array.from({ length: 30_000 }, (_, n) => n).join(' ');
    const { url } = await site((_, response) =>
      response.writeHead(200, { 'content-type': 'text/plain' }).end(fetches++ ? added + page : page),
    );
    let offset = 0;
    const model = functionModel(({ step, results }) => {
      if (step === 1) offset = Number(/offset (\d+) for more/.exec(String(results[0]?.value))?.[1]);
      return step < 3 ? { calls: [{ tool: 'fetch_page', args: { url, offset } }] } : 'done';
    });
    const agent = createAgent({ model, capabilities: [webTools()] });
    const bindings = { web: web() };
    const outcomes = [];
    let result = await agent.run('go', { bindings });
    while (result.status === 'suspended') {
      const answers = result.pending.map(({ id }) => ({ type: 'approve' as const, id }));
      result = await agent.run({ answers }, { state: result.state, bindings });
      outcomes.push(...result.calls.map(({ outcome }) => outcome));
    }
    expect(outcomes).toEqual(expected);
  });

  test.each(['text/csv', 'application/csv', 'application/octet-stream'])(
    'refuses Shift-JIS as %s until that is named',
    async (type) => {
      const { url } = await serving(type, Buffer.from('93fa967b', 'hex'));
      expect(await fetchPage(url)).toMatchObject({ outcome: 'failed', seen: expect.stringContaining('not UTF-8') });
      expect((await fetchPage(url, {}, 'shift_jis')).seen).toMatch(/\n日本$/);
    },
  );

  test('reads a page that is cut inside a character', async () => {
    const { url } = await serving('text/plain', 'a日本');
    expect((await fetchPage(url, { web: web({ maxBytes: 5 }) })).seen).toMatch(/\na日\uFFFD$/);
  });

  test('marks a cut page, and refuses a cut file', async () => {
    const bindings = { web: web({ maxBytes: 3 }) };
    expect((await fetchPage((await serving('text/plain', 'abcdef')).url, bindings)).seen).toMatch(
      /only its start\.\]\n\nabc$/,
    );
    expect((await fetchPage((await serving('application/pdf', 'abcdef')).url, bindings)).seen).toBe(
      'The file is over the limit of 3 bytes.',
    );
  });

  test('an HTTP error is a failed call', async () => {
    const { url } = await site((_, response) => response.writeHead(404).end());
    expect(await fetchPage(url)).toMatchObject({
      outcome: 'failed',
      seen: 'The server answered with HTTP status 404.',
    });
  });

  test('asks when nothing covers it', async () => {
    const { url, connections } = await serving('text/plain', 'a');
    expect((await fetchPage(url, { policy: undefined })).pending).toMatchObject([{ toolId: 'web/fetch_page' }]);
    expect(connections).not.toHaveBeenCalled();
  });

  test('the policy sees the canonical URL, and a redirect to another site does not get around it', async () => {
    const other = await serving('text/plain', 'other');
    const { url } = await redirecting(other.as('other.test'));
    const policy = vi.fn((_: unknown) => 'allow' as const);
    const { seen } = await fetchPage(`${url.toUpperCase()}/a/../b#c`, { policy });
    expect(policy.mock.calls[0]?.[0]).toMatchObject({ resources: [`${url}/b`] });
    expect(seen).toBe(`The URL redirects to another site. To follow it, fetch ${other.as('other.test')}/`);
    expect(other.connections).not.toHaveBeenCalled();
  });

  test("uses the host's own bindings", async () => {
    const { url } = await serving('text/plain', 'not this');
    const { seen } = await fetchPage(url, {
      web: { fetch: async (from) => ({ url: from, status: 200, mediaType: 'text/html', data: Buffer.from('cached') }) },
      documentConverter: { convert: async ({ data }) => ({ text: String(data).toUpperCase() }) },
    });
    expect(seen).toBe(`URL: ${url}/\n\nCACHED`);
  });

  test('a Run without bindings.web is refused', async () => {
    await expect(fetchPage('', { web: undefined })).rejects.toThrow(
      'webTools() needs bindings.web, for example httpWeb().',
    );
  });
});
