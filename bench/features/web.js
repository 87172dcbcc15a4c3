// Web fetch against a server of this script's own, by the wall clock, because HTML is converted in another process.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { createAgent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { httpWeb, webTools } from 'runchart/web';
import { medianMs } from '../measure.js';
import { figure, printTable, times } from '../table.js';

const LAST_WORDS = 'The end.';

const section = (n) =>
  `<h2 id="part-${n}">Part ${n}</h2><p>Order ${(n * 7919) % 10_007} left Zürich <em>on time</em>, and ` +
  `<a href="/orders/${n}">its record</a> has the rest.</p><ul><li>Packed</li><li><code>sent</code></li></ul>\n`;

function pageOf(kib) {
  let page = '<!doctype html><title>Orders</title>';
  for (let n = 0; page.length < kib * 1024; n++) page += section(n);
  return Buffer.from(`${page}<p>${LAST_WORDS}</p>`);
}

const pages = [];
const server = createServer((request, response) => {
  const { headers, body } = pages[request.url.slice(1)];
  response.writeHead(200, headers).end(body);
}).listen(0, '127.0.0.1');
await once(server, 'listening');

function publish(body, type, headers) {
  const index = pages.push({ body, headers: { 'content-type': type, ...headers } }) - 1;
  return `http://127.0.0.1:${server.address().port}/${index}`;
}

const web = httpWeb({ allowPrivate: ['127.0.0.1'] });
const ours = async (url) => (await web.fetch(url)).data.byteLength;
const bare = async (url) => (await (await fetch(url)).arrayBuffer()).byteLength;

/** Each takes a way to fetch and a scale of 1 or 10, and returns the work to time. */
const FETCHES = {
  'A page of 200 KiB'(get, scale) {
    const page = pageOf(200 * scale);
    const url = publish(page, 'text/html');
    return async () => assert.equal(await get(url), page.length);
  },
  'The same, in gzip'(get, scale) {
    const page = pageOf(200 * scale);
    const url = publish(gzipSync(page), 'text/html', { 'content-encoding': 'gzip' });
    return async () => assert.equal(await get(url), page.length);
  },
  '10 pages of 20 KiB at once'(get, scale) {
    const page = pageOf(20);
    const urls = Array(10 * scale).fill(publish(page, 'text/html'));
    return async () => assert.deepEqual(new Set(await Promise.all(urls.map(get))), new Set([page.length]));
  },
};

/** A Run whose model reads a page to its end, or only its first result. */
function reading(kib, type, toTheEnd) {
  const url = publish(pageOf(kib), type);
  const model = functionModel(({ results }) => {
    const offset = results.length === 0 ? 0 : Number(/offset (\d+) for more\.\]$/.exec(results.at(-1).value)?.[1]);
    return offset === 0 || (toTheEnd && offset) ? { calls: [{ tool: 'fetch_page', args: { url, offset } }] } : 'Done.';
  });
  const agent = createAgent({ model, capabilities: [webTools()], permissions: { 'web/fetch_page': 'allow' } });
  return async () => {
    const { calls } = await agent.run('Read.', { bindings: { web } });
    assert.ok(calls.at(-1).value.includes(toTheEnd ? LAST_WORDS : 'Part 1'));
  };
}

const READINGS = {
  'The start of 200 KiB of text': (scale) => reading(200 * scale, 'text/plain', false),
  'All of it': (scale) => reading(200 * scale, 'text/plain', true),
  'The start of 200 KiB of HTML': (scale) => reading(200 * scale, 'text/html', false),
  'All of that': (scale) => reading(200 * scale, 'text/html', true),
};

const fetches = [];
for (const [name, prepare] of Object.entries(FETCHES)) {
  const cells = [];
  for (const scale of [1, 10]) {
    for (const get of [ours, bare]) cells.push(await medianMs(prepare(get, scale), 30, 10));
  }
  fetches.push([name, ...cells.map(figure), times(cells[2] / cells[0])]);
}
printTable(['httpWeb().fetch', 'ms', 'Bare fetch', 'Ten times the size, ms', 'Bare fetch', 'Growth'], fetches);

const readings = [];
for (const [name, prepare] of Object.entries(READINGS)) {
  const [usual, large] = [await medianMs(prepare(1), 3, 1), await medianMs(prepare(10), 1, 1)];
  readings.push([name, figure(usual), figure(large), times(large / usual)]);
}
printTable(['A Run with fetch_page', 'ms', 'Ten times the size, ms', 'Growth'], readings);
server.close();
