import { type AgentConfig, capability, memoryStore, subagent } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { activeState, fill, press, useBrowser } from './browser.ts';
import { quietInspector, refundOf, shop, type Wanted } from './shop.ts';

const newPage = useBrowser();
const POLL = { timeout: 60_000 };

async function watch(calls: readonly Wanted[], config: Partial<AgentConfig> = {}, prompt = 'Refund it.') {
  const inspector = quietInspector();
  const { agent, refunded } = shop(calls, { ...config, plugins: [inspector] });
  const run = agent.start(prompt);
  const page = await newPage();
  await page.goto(await inspector.listen());
  return { page, run, refunded, inspector };
}

test('a paused Run is lit, an edit is checked, and the chart follows it to its end', async () => {
  const { page, run, refunded } = await watch([refundOf(500)]);
  await activeState(page, 'run.dispatching.paused');
  await fill(page, 'Edit…', '{"amount": "fifty"}', 'Approve these');
  await page.getByRole('alert').getByText('expected number').waitFor();
  await page.getByRole('textbox').fill('{"amount": 50}');
  await press(page, 'Approve these');
  await activeState(page, 'run.completed');
  expect((await run.result).output).toBe('All done.');
  expect(refunded).toEqual([50]);

  await page.getByRole('option', { name: /^refund/ }).click();
  await activeState(page, 'call.ok');
  expect(await page.locator('.taken[data-state="call.awaitingApproval"]').count()).toBe(1);
  expect(await page.locator('.taken[data-state="call.denied"]').count()).toBe(0);
  expect(await page.locator('.facts').innerText()).toMatch(
    /asked for approval.*Approved by inspector.*"refunded": 50/s,
  );
});

test('a double click answers one call, not the next one too', async () => {
  const { page, run, refunded } = await watch([refundOf(1), refundOf(2)]);
  await activeState(page, 'run.dispatching.paused');
  await press(page, 'Approve');
  await expect.poll(() => page.getByRole('article').count(), POLL).toBe(1);
  await page.getByRole('button', { name: 'Approve', exact: true }).dispatchEvent('click', { detail: 2 });
  await fill(page, 'Deny…', 'One is enough', 'Deny');
  expect((await run.result).calls[1]).toMatchObject({ outcome: 'denied', answers: [{ reason: 'One is enough' }] });
  expect(refunded).toEqual([1]);
});

test('questions are answered, and a call and a Run are cancelled', async () => {
  const ask = (args: Wanted['args']): Wanted => ({ tool: 'ask_user', args });
  const questions = [ask({ question: 'Which card?', choices: ['Debit', 'Credit'] }), ask({ question: 'Why?' })];
  const { page, run } = await watch([...questions, refundOf(1), refundOf(2)]);
  await press(page, 'Credit');
  await fill(page, 'Answer…', 'It broke', 'Send answer');
  await page
    .getByRole('option', { name: /^refund/ })
    .first()
    .click();
  await press(page, 'Cancel call…');
  await press(page, 'Cancel the call');
  await activeState(page, 'call.cancelled');
  await expect.poll(() => page.getByRole('article').count(), POLL).toBe(1);
  await press(page, 'Cancel Run…');
  await press(page, 'Cancel the Run');
  const { status, calls } = await run.result;
  expect(status).toBe('cancelled');
  expect(calls.map(({ value, outcome }) => value ?? outcome)).toEqual(['Credit', 'It broke', 'cancelled', 'cancelled']);
});

test('a question keeps its spelling, and several choices are ticked', async () => {
  const [question, choices] = ['کدام را می\u200cخواهید؟', ['Two\nlines', 'Red', 'Love ❤️']];
  const { page, run } = await watch([{ tool: 'ask_user', args: { question, choices, multiple: true } }]);
  expect(await page.getByRole('article').locator('.prose').textContent()).toBe(question);
  for (const name of ['Love ❤️', 'Red', 'Two lines', 'Red']) await page.getByRole('checkbox', { name }).click();
  await press(page, 'Send answer');
  expect((await run.result).calls[0]?.value).toEqual(['Two\nlines', 'Love ❤️']);
});

test('in a narrow window, a waiting call has the whole width and nothing scrolls sideways', async () => {
  const { page, run } = await watch([refundOf(500, 'long'.repeat(100))]);
  await page.setViewportSize({ width: 400, height: 800 });
  expect((await page.getByRole('article').boundingBox())?.width).toBeGreaterThan(340);
  const overflow = (element: Element): number => element.scrollWidth - element.clientWidth;
  for (const part of ['html', '.thread', '.rows']) expect(await page.locator(part).evaluate(overflow)).toBe(0);
  await press(page, 'Approve');
  expect((await run.result).status).toBe('completed');
});

test('on a store, an unknown outcome is settled', async () => {
  const store = memoryStore();
  const { agent } = shop([refundOf(13)], { store, permissions: { 'billing/refund': 'allow' } });
  await agent.run('Refund it.', { threadId: 'a/b #1' });
  const page = await newPage();
  await page.goto(await quietInspector({ store }).listen('a/b #1'));
  await activeState(page, 'run.completed');
  await fill(page, 'It took effect…', '{"refunded": 13}', 'Send result');
  const transcript = page.getByLabel('Transcript');
  await transcript.getByRole('button', { name: /settled.*Settled as done by inspector.*It took effect/ }).waitFor();
  expect((await store.get('a/b #1'))?.unknown).toEqual([]);
  expect(await transcript.locator('.is-note').innerText()).toMatch(/^Note from runchart.*is now known/s);
  expect(await transcript.getByRole('heading', { name: 'Prompt' }).count()).toBe(1);
});

test('a stored pause that is edited and approved shows the edit and who made it, after a reload', async () => {
  const inspector = quietInspector();
  await shop([refundOf(200)], { store: memoryStore(), plugins: [inspector] }).agent.run('Refund it.');
  const page = await newPage();
  await page.goto(await inspector.listen());
  expect(await page.getByRole('article').getByLabel('Resources').innerText()).toContain('account/main');
  await fill(page, 'Edit…', '{"amount": 50}', 'Approve these');
  await page.getByText('Nothing waits for an answer').waitFor();
  await page.reload();
  const call = await page.locator('.call').innerText();
  expect(call).toMatch(/"amount":50.*answered.*Approved by inspector · edited/s);
  expect(await page.getByRole('main').innerText()).not.toContain('"amount":200');
});

test('the card that returns after an invalid edit says why, and shows what would be paid', async () => {
  const store = memoryStore();
  const { agent, refunded } = shop([refundOf(500)], { store });
  await agent.run('Refund it.', { threadId: 't' });
  const onAnswer = (threadId: string) => agent.run({ answers: [] }, { threadId });
  const page = await newPage();
  await page.goto(await quietInspector({ store, onAnswer }).listen('t'));
  await fill(page, 'Edit…', '{"amount": 49.5}', 'Approve these');
  const card = page.getByRole('article').filter({ hasText: 'The last answer was not used' });
  expect(await card.innerText()).toMatch(/expected int.*"amount": 500/s);
  expect(await page.getByRole('main').innerText()).not.toContain('49.5');
  await press(page, 'Approve');
  await activeState(page, 'run.completed');
  expect(refunded).toEqual([500]);
  expect(await page.locator('.call').innerText()).toMatch(/"amount":500.*ok.*"refunded":500/s);
});

test('it works by keyboard alone: approve, walk the timeline, scrub back and return', async () => {
  const { page, refunded } = await watch([refundOf(500)]);
  await activeState(page, 'run.dispatching.paused');
  const keys = async (...names: string[]) => {
    for (const name of names) await page.keyboard.press(name);
  };
  await keys('w', 'Tab', 'Enter');
  await activeState(page, 'run.completed');
  expect(refunded).toEqual([500]);

  await keys('[');
  await activeState(page, 'run.validatingOutput');
  await page.getByRole('slider').press('Home');
  await page.getByText('as it was after entry 1 of').waitFor();
  expect(await page.getByText('All done.').count()).toBe(0);
  await keys(']');
  await activeState(page, 'run.preparing');
  await keys(']', ']');
  await activeState(page, 'run.requesting');
  await keys('l');
  await page.getByText('All done.').waitFor();
  await page.getByRole('listbox').press('Home');
  await page.getByRole('option', { selected: true, name: /^request 1/ }).waitFor();
  await keys('ArrowDown');
  await activeState(page, 'call.ok');
  await keys('Escape');
  await activeState(page, 'run.completed');
});

test("a sub-agent's Run has a chart of its own, and retries and cuts are shown", async () => {
  let tries = 0;
  const model = functionModel(({ results }) => {
    if (tries++ === 0) throw Object.assign(new Error('Overloaded'), { isRetryable: true });
    return results.length > 0 ? 'Echoed.' : { calls: [{ tool: 'echo', args: { text: 'ab', times: 50_000 } }] };
  });
  const agent = shop([], { name: 'junior', model, recovery: { baseDelayMs: 1 } }).agent;
  const capabilities = [
    capability({ id: 'staff', tools: [subagent({ name: 'clerk', description: 'Helps.', agent })] }),
  ];
  const { page } = await watch([{ tool: 'clerk', args: { prompt: 'Echo.' } }], { capabilities });
  await activeState(page, 'run.completed');
  expect(await page.locator('.taken[data-state="run.recovering"]').count()).toBe(0);
  await page.getByRole('option', { name: /2 tries/ }).waitFor();
  await page
    .locator('.nested')
    .getByRole('button', { name: /cut from 100,000 bytes/ })
    .click();
  await page.getByText('[cut: 100000 bytes in all]').waitFor();
  await press(page, 'Run of clerk');
  await page.locator('.taken[data-state="run.recovering"]').waitFor();
});

test('text from a model or tool stays text, and hidden characters are spelt out', async () => {
  const markup = '</script><img src=x onerror="window.injected=1"><b id="bold">';
  const calls = [{ tool: 'echo', args: { text: markup } }, refundOf(5, `${markup}\u202e005`)];
  const model = functionModel(() => ({ text: markup, calls }));
  const { page, run } = await watch([], { model }, markup);
  await activeState(page, 'run.dispatching.paused');
  await page.getByRole('option', { name: /^echo/ }).click();
  await page.locator('.facts').getByText(markup, { exact: true }).waitFor();
  expect(await page.getByText(markup, { exact: true }).count()).toBe(3);
  expect(await page.getByRole('article').innerText()).toContain('\\u202e005');
  await press(page, 'What was sent');
  await page.getByRole('dialog').getByText(markup, { exact: true }).waitFor();
  expect(await page.locator('img, #bold').count()).toBe(0);
  run.send({ type: 'cancel' });
});

test('1,000 Threads and a Run of 1,000 calls keep the document small, and all can be reached', async () => {
  const echoes = Array.from({ length: 1000 }, (_, index) => ({ tool: 'echo', args: { text: `text ${index}.` } }));
  const { page, inspector } = await watch(echoes);
  await activeState(page, 'run.completed');
  const { agent } = shop([], { plugins: [inspector] });
  for (let count = 0; count < 1000; count++) await agent.run(`Hello ${count}.`, { threadId: `ticket-${count}.` });
  await page.getByRole('button', { name: '901 more Threads' }).waitFor();
  await page.getByRole('listbox').press('Home');
  await page.getByText('{"text":"text 0."}').waitFor();
  expect(await page.locator('*').count()).toBeLessThan(2500);

  await page.keyboard.press('/');
  await page.keyboard.type('ticket-7.');
  await expect.poll(() => page.getByRole('link').count(), POLL).toBe(1);
  await page.keyboard.press('Enter');
  await page.getByText('Hello 7.').waitFor();
});

test('it says so when the address has a wrong Thread or no token', async () => {
  const [inspector, page] = [quietInspector(), await newPage()];
  await page.goto(await inspector.listen('gone'));
  await page.getByText("The inspector has no Thread 'gone'").waitFor();
  await page.goto(new URL(page.url()).origin);
  expect(await page.locator('body').innerText()).toMatch(/^The token is missing or wrong/);
});

test('it says so when the program has ended', async () => {
  const { page, inspector } = await watch([]);
  await activeState(page, 'run.completed');
  await inspector.stop();
  await page.getByRole('main').getByText('The inspector does not answer').waitFor();
});
