import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { project, ROOT } from './project.ts';

type Turn = string | { dropAfter: string } | { tool: string; args: object };

/** An OpenAI-compatible server that gives these replies in turn. */
async function modelServer(...turns: Turn[]) {
  const requests: { authorization?: string; body: { model: string; messages: { content: string }[] } }[] = [];
  const server = createServer(async (request, response) => {
    requests.push({ authorization: request.headers.authorization, body: (await json(request)) as never });
    const turn = turns[Math.min(requests.length, turns.length) - 1];
    const chunk = (delta: object, finish_reason: string | null) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
    response.setHeader('content-type', 'text/event-stream');
    if (typeof turn === 'string') response.end(chunk({ content: turn }, 'stop'));
    else if ('dropAfter' in turn) response.end(chunk({ content: turn.dropAfter }, null));
    else {
      const call = {
        index: 0,
        id: `c${requests.length}`,
        function: { name: turn.tool, arguments: JSON.stringify(turn.args) },
      };
      response.end(chunk({ tool_calls: [call] }, 'tool_calls'));
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, requests };
}

describe('runchart run on a spec', () => {
  test('gives the same request for YAML and JSON, with a BOM and CRLF or without', async () => {
    const { url, requests } = await modelServer('Hello.');
    const yaml = `model: ${url}#small\ninstructions: |-\n  Be brief.\n  Say café.\n`;
    const text = JSON.stringify({ model: `${url}#small`, instructions: 'Be brief.\nSay café.' }, null, '\t');
    const windows = (clean: string) => `\ufeff${clean.replaceAll('\n', '\r\n')}`;
    const files = {
      'a.yaml': yaml,
      'B.YML': windows(yaml),
      'c.json': text,
      'D.JSON': windows(text),
      'e.yaml': yaml.replaceAll('\n', '\r'),
    };
    const { run } = project(files);
    for (const name of Object.keys(files)) {
      expect(await run(['run', name, 'Hi.'])).toEqual({ code: 0, stdout: 'Hello.\n', stderr: '' });
      expect(requests.at(-1)?.body).toMatchObject({
        model: 'small',
        messages: [{ content: 'Be brief.\nSay café.' }, {}],
      });
    }
  });

  test('sends a provider its key, and a URL only the key that is meant for it', async () => {
    const { url, requests } = await modelServer('Hello.');
    const { run } = project({ 'a.yaml': `model: ${url}#small` });
    const env = { OPENAI_API_KEY: 'for-openai', OPENAI_BASE_URL: url };
    await run(['run', 'a.yaml', 'Hi.'], { env });
    await run(['run', 'a.yaml', 'Hi.'], { env: { ...env, RUNCHART_API_KEY: 'for-url' } });
    await run(['run', 'a.yaml', 'Hi.', '--model', 'openai:gpt-5'], { env });
    expect(requests.slice(0, 3).map(({ authorization, body }) => [authorization, body.model])).toEqual([
      [undefined, 'small'],
      ['Bearer for-url', 'small'],
      ['Bearer for-openai', 'gpt-5'],
    ]);
  });

  test('names a missing key in one line', async () => {
    const env = { OPENAI_BASE_URL: (await modelServer('')).url };
    expect(await project({ 'a.yaml': 'model: openai:gpt-5' }).run(['run', 'a.yaml', 'Hi.'], { env })).toEqual({
      code: 2,
      stdout: '',
      stderr: 'error: The model needs OPENAI_API_KEY. Set it in the environment.\n',
    });
  });

  test('keeps the half reply of a dropped request out of a pipe', async () => {
    const { url } = await modelServer({ dropAfter: 'The ans' }, 'The answer.');
    const { stdout, stderr } = await project({ 'a.yaml': `model: ${url}#small` }).run(['run', 'a.yaml', 'Hi.']);
    expect([stdout, stderr]).toEqual(['The answer.\n', expect.stringContaining('trying again')]);
  });

  test('prints structured output as JSON', async () => {
    const spec = 'model: test\noutput: { type: object, properties: { n: { const: 1 } }, required: [n] }';
    expect((await project({ 'a.yaml': spec }).run(['run', 'a.yaml', 'Hi.'])).stdout).toBe('{\n  "n": 1\n}\n');
  });

  test('has each built-in capability, with paths that start from the spec', async () => {
    const page = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<h1>Served</h1>'));
    await once(page.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void page.close());
    const { url } = await modelServer(
      { tool: 'shell', args: { command: 'cat notes.html; cat ../agent.yaml' } },
      { tool: 'read_document', args: { path: 'notes.html' } },
      { tool: 'fetch_page', args: { url: `http://127.0.0.1:${(page.address() as AddressInfo).port}/` } },
      { tool: 'all__get-env', args: {} },
      { tool: 'write_file', args: { path: 'new.txt', content: 'text' } },
      'Done.',
    );
    const spec = `
      model: ${url}#small
      capabilities:
        - { type: environment, root: work }
        - documents
        - { type: web, allowPrivate: [127.0.0.1] }
        - type: mcp
          id: all
          command: node
          args: [${join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js')}, stdio]
          env: { GIVEN: 'is \${TOKEN}' }
      permissions: { environment/shell: allow, web/*: allow, mcp/all/*: allow }`;
    const { run } = project({ 'agents/agent.yaml': spec, 'agents/work/notes.html': '<h1>Notes</h1>' });
    const { stdout } = await run(['run', 'agents/agent.yaml', 'Go.', '--json'], { env: { TOKEN: 'secret' } });
    const [shell, document, fetched, served, written] = JSON.parse(stdout).calls.map((call: object) =>
      JSON.stringify(call),
    );
    expect(shell).toMatch(/<h1>Notes<\/h1>.*agent.yaml: No such file/);
    expect(document).toContain('# Notes');
    expect(fetched).toContain('# Served');
    expect(served).toContain('is secret');
    expect(served).not.toContain('TOKEN');
    expect(written).toContain('"outcome":"denied"');
  });

  test('shows where a JSON file stops being JSON', async () => {
    const { stderr } = await project({ 'a.json': '{\n"model": "test",\n"strict": True}' }).run([
      'run',
      'a.json',
      'Hi.',
    ]);
    expect(stderr).toContain('Not valid JSON at line 3, column 11: Something is wrong near "True}".');
  });

  test.each([
    ['model: test\nlimits: { request: 5 }', 'a.yaml: spec.limits.request is not known.'],
    ['model: test\nmodel: test', "a.yaml: Not valid YAML at line 2, column 1: The key 'model' is given twice."],
    ['model: test\nlimits:\n\trequests: 5', 'at line 3, column 1: Tabs'],
    ['model: test\nname: {{ name }}', 'A key must be text'],
    ['model: test\n---\nmodel: test', 'A second document starts here'],
    ['model: !!js/function f', 'Unresolved tag'],
    ['', 'a.yaml must hold keys and values'],
    ['model: gpt-5', "spec.model: The model 'gpt-5' must be provider:id"],
    ['model: ../a:b', 'must be provider:id'],
    ['model: http://127.0.0.1:1/v1', 'must end in # and its id'],
    ['model: not-installed:large', 'Run: npm install @ai-sdk/not-installed'],
    ['model: test\ncapabilities: [wbe]', 'The choices are: mcp, environment, web, documents.'],
    ['model: test\ncapabilities: [environment]', 'spec.capabilities[0].root'],
    ['model: test\ncapabilities: [{ type: environment, root: ., readonly: true }]', 'readonly is not known'],
    ['model: test\ncapabilities: [documents]', "from an 'environment'"],
    [`model: test\ncapabilities: [{ type: mcp, id: a, command: a, env: { A: "\${UNSET}" } }]`, 'It needs UNSET'],
    [Buffer.from('model: test\nname: café', 'latin1'), 'The file is not UTF-8.'],
    [`model: test\n#${' '.repeat(2 ** 20)}`, 'larger than the limit of 1 MiB'],
  ])('refuses bad spec %# in one line', async (spec, message) => {
    const { code, stderr } = await project({ 'a.yaml': spec }).run(['run', 'a.yaml', 'Hi.']);
    expect(stderr).toContain(message);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: .*\n$/)]);
  });
});
