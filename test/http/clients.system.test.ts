import type * as Sdk from 'ai';
import { beforeAll, describe, expect, test } from 'vitest';
import { clientSuite } from './client-suite.ts';
import { installReleases, pathOf } from './releases.ts';
import { API, breaks, linesOf, plainState, says, shop, streaming } from './shop.ts';

beforeAll(installReleases);

describe.each(['ai-6.0.0', 'ai-6.0.208', 'ai-7.0.10', 'ai-7'])('%s', (name) => {
  let sdk: typeof Sdk;
  beforeAll(async () => {
    sdk = await import(pathOf(name));
  });
  clientSuite(() => sdk);
});

test('with clientVersion 7, a recent client takes back a broken try by itself', async () => {
  const sdk: typeof Sdk = await import(pathOf('ai-7'));
  const model = streaming([says('Half a'), breaks], [says('Whole.')]);
  const { handler } = shop([], { clientVersion: 7, config: { model } });
  const fetch: typeof globalThis.fetch = (url, init) => handler(new Request(url, init));
  class Chat extends sdk.AbstractChat<Sdk.UIMessage> {}
  const chat = new Chat({
    transport: new sdk.DefaultChatTransport({ api: API, headers: { user: 'ann' }, fetch }),
    state: plainState(),
  });
  await chat.sendMessage({ text: 'Hi.' });
  expect(linesOf(chat.messages)).toEqual(['user: Hi.', 'assistant: Whole.']);
});
