import { createAgent, type PromptPart, tool, toolContent } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import {
  anthropic,
  chat,
  compatible,
  google,
  inBothModes,
  modes,
  olderGoogle,
  partsOf,
  providers,
  responses,
  restored,
  withTools,
} from './providers.ts';
import { serve, status, type Wire } from './server.ts';
import { googleReply } from './wire.ts';

const png = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
const pdf = Buffer.from('%PDF-1.7 an invoice');
const file = (mediaType: string, data: Uint8Array | URL): PromptPart => ({ type: 'file', mediaType, data });

/** The keys under which a request holds these bytes. As `text`, `content` or `output` they would be base64 prose. */
function keysHolding(value: Wire, bytes: Buffer, key = ''): string[] {
  if (typeof value === 'string') return value.includes(bytes.toString('base64')) ? [key] : [];
  return Object.entries(value ?? {}).flatMap(([name, item]) => keysHolding(item, bytes, name));
}
const asMedia = [expect.stringMatching(/^(data|url|image_url|file_data)$/)];

describe.each(inBothModes([...providers, olderGoogle]))('$name, $mode', ({ provider, run }) => {
  test('an image and a PDF in a prompt are sent as media, also from a saved state', async () => {
    const { url, requests } = await serve({ content: 'An invoice.' }, { content: 'Ten.' });
    const agent = createAgent({ model: provider.model(url) });
    const prompt = [{ type: 'text', text: 'What?' } as const, file('image/png', png), file('application/pdf', pdf)];
    const result = await run(agent, 'How much?', restored(await run(agent, prompt)));

    expect(result.outputOrThrow()).toBe('Ten.');
    for (const body of requests) for (const bytes of [png, pdf]) expect(keysHolding(body, bytes)).toEqual(asMedia);
  });

  test.each([
    ['an image alone', png, 'image/png', []],
    ['an image among texts', png, 'image/png', ['Before.', 'After.']],
    ['a PDF', pdf, 'application/pdf', ['The invoice.']],
  ])('%s in a result is sent as media, with one result for each call', async (_, data, mediaType, texts) => {
    const call = (id: string) => ({ id, name: 'look', arguments: '{}' });
    const { url, requests } = await serve({ toolCalls: [call('call_a'), call('call_b')] }, { content: 'Seen.' });
    const execute = () =>
      toolContent([...texts.map((text) => ({ type: 'text', text }) as const), { type: 'file', mediaType, data }]);
    const look = tool({ name: 'look', description: 'Looks.', input: z.object({}), execute });
    const result = await run(createAgent({ model: provider.model(url), ...withTools(look) }), 'Look twice.');

    expect(result.outputOrThrow()).toBe('Seen.');
    expect(keysHolding(requests[1], data)).toEqual([...asMedia, ...asMedia]);
    expect(provider.results(requests[1]).map(([id]) => id)).toEqual(['call_a', 'call_b']);
    for (const text of texts) expect(JSON.stringify(requests[1])).toContain(text);
  });

  test('a file type that is refused becomes a note, and the Thread goes on', async () => {
    // Google's package passes any type on, and the others throw before they send.
    const refusal = { error: { message: 'Unsupported MIME type: application/zip' }, status: 400 };
    const { url, requests } = await serve(...(provider.name.startsWith('Google') ? [refusal] : []), { content: 'Hi.' });
    const agent = createAgent({ model: provider.model(url) });
    const result = await run(agent, [file('application/zip', Buffer.from('PK an archive'))]);

    expect(result.error).toMatchObject({ code: 'unsupported_input', message: expect.stringContaining('zip') });
    expect((await run(agent, 'Never mind.', restored(result))).outputOrThrow()).toBe('Hi.');
    expect(JSON.stringify(requests.at(-1))).toContain('application/zip was left out');
  });

  test('a URL that the provider cannot fetch is refused, and nothing is sent or downloaded', async () => {
    const { url, requests } = await serve();
    const refused = run(createAgent({ model: provider.model(url) }), [
      file('application/zip', new URL(`${url}/a.zip`)),
    ]);
    await expect(refused).rejects.toMatchObject({ code: 'unsupported_input' });
    expect(requests).toEqual([]);
  });
});

test.each(inBothModes([chat, responses, anthropic]))('$name, $mode: an image URL is passed on', async (each) => {
  const { url, requests } = await serve({ content: 'A cat.' });
  const agent = createAgent({ model: each.provider.model(url) });
  expect((await each.run(agent, [file('image/png', new URL(`${url}/Cat.png`))])).outputOrThrow()).toBe('A cat.');
  expect(JSON.stringify(requests)).toContain(`url":"${url}/Cat.png"`);
});

test.each([
  [google, 'API key not valid. Please pass a valid API key.'],
  [anthropic, 'Your credit balance is too low to access the Anthropic API.'],
  [compatible, 'Billing is not active for this account.'],
])('a 400 about the account leaves the files in the Thread (%#)', async (provider, message) => {
  const error = { code: 400, type: 'invalid_request_error', status: 'INVALID_ARGUMENT', message };
  const { url, requests } = await serve(status(400, { type: 'error', error }), { content: 'A dot.' });
  const agent = createAgent({ model: provider.model(url) });
  const result = await agent.run([file('image/png', png)]);

  expect(result.error?.code).toBe('provider_error');
  await agent.run({ answers: [] }, restored(result));
  expect(keysHolding(requests[1], png)).toEqual(asMedia);
});

test.each(modes)('$mode: an image that the model made goes back to it', async ({ run }) => {
  const image = { inlineData: { mimeType: 'image/png', data: png.toString('base64') }, thoughtSignature: 'c2ln' };
  const { url, requests } = await serve(
    googleReply({ candidates: [{ content: { role: 'model', parts: [image] }, finishReason: 'STOP' }] }),
    { content: 'Done.' },
  );
  const agent = createAgent({ model: google.model(url) });
  await run(agent, 'Darker.', restored(await run(agent, 'Draw.')));
  expect(partsOf(requests[1])[1]).toEqual(image);
});
