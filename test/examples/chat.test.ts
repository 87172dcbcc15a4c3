import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { shopAgent } from '../../examples/chat/agent.ts';
import { chatApp } from '../../examples/chat/app.ts';

test('a manager who answers a refund too late is told so, and the first answer stands', async () => {
  const ledger: string[] = [];
  const agent = shopAgent(ledger);
  const app = await chatApp(agent);
  const { threadId, pending } = await agent.run('I want a refund.');
  const answer = (type: string) =>
    app.request('/manager', {
      method: 'POST',
      headers: { origin: 'http://localhost' },
      body: new URLSearchParams({ threadId, id: pending[0].id, type }),
    });

  expect((await answer('deny')).status).toBe(303);
  const late = await answer('approve');
  expect([late.status, await late.text()]).toEqual([409, expect.stringContaining('no longer waits')]);
  expect((await agent.run({ answers: [] }, { threadId })).output).toBe('That did not go through.');
  expect(ledger).toEqual([]);
});

test('a refund stays in the inbox, with its customer and time, however many other chats pause after it', async () => {
  const agent = shopAgent([]);
  const app = await chatApp(agent);
  const { pending } = await agent.run('I want a refund.', { owner: 'guest:first' });
  await sleep(5);
  await Promise.all(Array.from({ length: 120 }, () => agent.run('Cancel it.')));
  const inbox = await (await app.request('/manager')).text();
  expect(inbox.match(/<form/g)).toHaveLength(1);
  expect(inbox).toContain('guest:first');
  expect(inbox).toContain(new Date(pending[0].createdAt).toISOString());
});

test('the app serves its page, and its offline model streams a reply that acts', async () => {
  const ledger: string[] = [];
  const app = await chatApp(shopAgent(ledger));
  const cookie = (await app.request('/')).headers.get('set-cookie')?.split(';')[0] as string;
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'It is broken.' }] }];
  const body = JSON.stringify({ id: 'support', messages });
  const reply = await (await app.request('/api/chat', { method: 'POST', headers: { cookie }, body })).text();
  expect([reply, ledger]).toEqual([
    expect.stringMatching(/sorry.*Booking the carrier.*Done:.*"finish"/s),
    ['replaced A-19'],
  ]);
  expect(await (await app.request('/main.js')).text()).toContain('Waiting for a manager.');
});
