import { cpSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fromJsonSchema, McpServer } from '@modelcontextprotocol/server';
import { type BuildOptions, build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Browser } from '../http/shop.ts';
import { serve } from '../model/server.ts';
import { node24 } from '../stores/fixtures/processes.ts';
import { withSessions } from '../tools/mcp/http-server.ts';
import { addBetterSqlite, install, run, start } from './app.ts';

const scratch = mkdtempSync(join(tmpdir(), 'runchart-bundlers-'));
const app = join(scratch, 'app');
/** An empty folder from which no node_modules can be reached. */
const elsewhere = () => mkdtempSync(join(scratch, 'elsewhere-'));

beforeAll(() => install(app));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const calling = (name: string, args: object) => ({
  toolCalls: [{ name, arguments: JSON.stringify(args) }],
  usage: { input_tokens: 1000, output_tokens: 100 },
});

async function shopServer() {
  const cancelled: unknown[] = [];
  const inputSchema = fromJsonSchema({ type: 'object', properties: { order: { type: 'integer' } } });
  const { url } = await withSessions(() => {
    const server = new McpServer({ name: 'shop', version: '1' });
    server.registerTool('cancel', { inputSchema }, (args) => {
      cancelled.push(args);
      return { content: [{ type: 'text', text: 'Cancelled.' }] };
    });
    return server;
  });
  return { url, cancelled };
}

const REFUND = [
  calling('search_tools', { query: 'refunding' }),
  calling('call_tool', { name: 'refund', arguments: { amount: 19.999 } }),
  calling('call_tool', { name: 'refund', arguments: { amount: 19.99 } }),
];
const NOTE = calling('final_output', { note: 'It is on its way back.' });

const PAUSED = {
  status: 'suspended',
  calls: expect.arrayContaining([
    expect.objectContaining({ tool: 'search_tools', value: { tools: [expect.objectContaining({ name: 'refund' })] } }),
    expect.objectContaining({
      error: expect.objectContaining({ message: expect.stringContaining('multiple of 0.01') }),
    }),
  ]),
  pending: [{ kind: 'approval', tool: 'refund', args: { amount: 19.99 } }],
  usage: { cost: expect.closeTo((3 * (1000 * 3 + 100 * 15)) / 1e6, 6) },
};
const REFUNDED = {
  status: 'completed',
  calls: expect.arrayContaining([expect.objectContaining({ tool: 'refund', value: 'Refunded 19.99.' })]),
  output: { note: 'It is on its way back.' },
  partials: expect.arrayContaining([{ note: 'It is o' }]),
};

function documents(): string {
  const folder = elsewhere();
  writeFileSync(join(folder, 'terms.html'), '<h1>Refunds</h1>');
  return folder;
}

const FOUND = { outcome: 'ok', value: 'terms.html:1:<h1>Refunds</h1>' };
const CONVERTED = { outcome: 'ok', value: expect.stringContaining('# Refunds') };
const BUNDLED = { error: { message: expect.stringContaining('runchart must be left out of the bundle') } };

const post = async (url: string, body: string) => (await fetch(url, { method: 'POST', body })).json();

describe('Next.js', () => {
  const next = join(app, 'node_modules/next/dist/bin/next');

  async function built(node: string, ...replies: Parameters<typeof serve>) {
    const [model, shop, folder] = [await serve(...replies), await shopServer(), elsewhere()];
    const variables = { MODEL_URL: model.url, MCP_URL: shop.url, DATABASE: join(folder, 'threads.db') };
    rmSync(join(app, '.next'), { recursive: true, force: true });
    expect(await run(app, [node, next, 'build'], variables)).not.toMatch(/warning/i);
    renameSync(join(app, '.next/standalone'), join(folder, 'site'));
    return {
      model,
      shop,
      variables,
      standalone: () => start(join(folder, 'site'), () => [node, 'server.js'], variables),
    };
  }

  test.each([
    ['Node 24, without better-sqlite3', node24, false],
    [`Node ${process.versions.node}, with better-sqlite3`, () => process.execPath, true],
  ])('the chat route runs standalone on %s, and an approval outlives the server', async (_, node, hasPeer) => {
    if (hasPeer) {
      addBetterSqlite(app);
      onTestFinished(() => rmSync(join(app, 'node_modules/better-sqlite3'), { recursive: true }));
    }
    const replies = [calling('shop__cancel', { order: 'seven' }), calling('shop__cancel', { order: 7 })];
    const { model, shop, standalone } = await built(node(), ...replies, { content: 'It is cancelled.' });
    let server = await standalone();
    const browser = new Browser(async (request) => {
      const { method, headers } = request;
      return fetch(server.url + new URL(request.url).pathname, { method, headers, body: await request.text() });
    });

    await browser.sendMessage({ text: 'Cancel order seven.' });
    const call = browser.calls.at(-1);
    expect(call).toMatchObject({ state: 'approval-requested', input: { order: 7 } });
    expect(JSON.stringify(model.requests[1].messages)).toContain('its arguments are invalid: order');
    expect(shop.cancelled).toEqual([]);

    await server.kill();
    server = await standalone();
    await browser.addToolApprovalResponse({ id: call.approval.id, approved: true });
    await browser.sendMessage();
    expect(browser.lastMessage.parts.at(-1)).toMatchObject({ text: 'It is cancelled.' });
    expect(shop.cancelled).toEqual([{ order: 7 }]);

    expect(await post(`${server.url}/api/files`, documents())).toMatchObject([BUNDLED, BUNDLED]);
  });

  test('with runchart external, files are searched standalone, and converted too under `next start`', async () => {
    const config = join(app, 'next.config.js');
    writeFileSync(config, "export default { output: 'standalone', serverExternalPackages: ['runchart'] };");
    onTestFinished(() => cpSync(join(import.meta.dirname, 'apps/next.config.js'), config));
    const { variables, standalone } = await built(node24());
    expect((await post(`${(await standalone()).url}/api/files`, documents()))[0]).toMatchObject(FOUND);
    writeFileSync(config, "export default { serverExternalPackages: ['runchart'] };");
    const { url } = await start(app, () => [node24(), next, 'start', '--hostname', '127.0.0.1'], variables);
    expect(await post(`${url}/api/files`, documents())).toMatchObject([FOUND, CONVERTED]);
  });
});

describe.each([
  ['esm', 'bundle.mjs'],
  ['cjs', 'bundle.cjs'],
] as const)('esbuild, as %s', (format, file) => {
  async function bundled(entry: string, folder: string, node: string, options?: BuildOptions) {
    const [entryPoints, outfile] = [[join(app, entry)], join(folder, file)];
    await build({ entryPoints, outfile, bundle: true, platform: 'node', format, logLevel: 'error', ...options });
    return async (args: string[], variables = {}) => JSON.parse(await run(folder, [node, outfile, ...args], variables));
  }

  // In ESM, a CommonJS package that requires one of Node's own modules needs this.
  const js = "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);";
  const banner = format === 'esm' ? { js } : undefined;

  test.each([
    ['Node 24, with no node_modules', node24, false],
    [`Node ${process.versions.node}, with only better-sqlite3`, () => process.execPath, true],
  ])('one process pauses and another approves, on %s', async (_, node, hasPeer) => {
    const folder = elsewhere();
    if (hasPeer) addBetterSqlite(folder);
    const program = await bundled('program.js', folder, node(), { external: hasPeer ? ['better-sqlite3'] : [] });
    const [model, shop] = [await serve(...REFUND, NOTE), await shopServer()];
    const variables = { MODEL_URL: model.url, MCP_URL: shop.url, DATABASE: join(folder, 'threads.db') };
    const paused = await program(['start'], variables);
    expect(paused).toMatchObject(PAUSED);
    expect(model.requests[0].tools).toContainEqual(expect.objectContaining({ name: 'shop__cancel' }));
    expect(await program(['approve', JSON.stringify(paused.pending)], variables)).toMatchObject(REFUNDED);
  });

  test.skipIf(process.getBuiltinModule('node:sqlite'))('better-sqlite3 says how to leave it out', async () => {
    addBetterSqlite(app);
    onTestFinished(() => rmSync(join(app, 'node_modules/better-sqlite3'), { recursive: true }));
    const folder = elsewhere();
    const program = await bundled('program.js', folder, process.execPath, { banner });
    const [model, shop] = [await serve(...REFUND, NOTE), await shopServer()];
    const variables = { MODEL_URL: model.url, MCP_URL: shop.url, DATABASE: join(folder, 'threads.db') };
    expect(await program(['start'], variables).then(JSON.stringify, String)).toContain('--external:better-sqlite3');
  });

  test('an MCP server is started on stdio', async () => {
    const program = await bundled('stdio-program.js', elsewhere(), process.execPath, { banner });
    const server = join(import.meta.dirname, '../tools/mcp/raw-server.mjs');
    expect(await program([server, '[["look"]]'])).toMatchObject([{ outcome: 'ok', value: 'look' }]);
  });

  test('tools that need files of the package say so', async () => {
    const program = await bundled('files-program.js', elsewhere(), process.execPath, { banner });
    expect(await program([documents()])).toMatchObject([BUNDLED, BUNDLED]);
  });

  test('with runchart external, files are searched and converted', async () => {
    const program = await bundled('files-program.js', app, process.execPath, { external: ['runchart'] });
    expect(await program([documents()])).toMatchObject([FOUND, CONVERTED]);
  });
});

test.each(['state', 'store'])('on workerd, one request pauses and another approves, by the %s', async (keeper) => {
  await build({
    entryPoints: [join(app, 'worker.js')],
    outfile: join(app, 'worker.bundle.js'),
    bundle: true,
    format: 'esm',
    conditions: ['workerd', 'worker', 'browser'],
    external: ['node:*'],
  });
  const model = await serve(...REFUND, NOTE);
  const workerd = await run(app, [process.execPath, '--print', "require('workerd').default"]);
  const command = (port: string) => [workerd.trim(), 'serve', 'workerd.capnp', `--socket-addr=http=127.0.0.1:${port}`];
  const { url } = await start(app, command, { MODEL_URL: model.url });
  const paused = await post(`${url}/${keeper}`, '{}');
  expect(paused).toMatchObject(PAUSED);
  expect(await post(`${url}/${keeper}`, JSON.stringify(paused))).toMatchObject(REFUNDED);
});
