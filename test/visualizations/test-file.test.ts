import { runInThisContext } from 'node:vm';
import { memoryStore } from 'runchart';
import { expect, test } from 'vitest';
import { clientOf } from './client.ts';
import { quietInspector, shop } from './shop.ts';

test('whatever a Thread holds stays data in the file that is downloaded', async () => {
  const store = memoryStore();
  const [threadId, text] = [`it's "odd" \`$\{1}\` */`, 'a\u2028b\u202e\n"__proto__": 1'];
  const args = JSON.parse(`{"text": ${JSON.stringify(text)}, "extra": {"__proto__": {"a": 1}}}`);
  const { state } = await shop([{ tool: 'echo', args }], { store }).agent.run(text, { threadId });
  const { ask } = await clientOf(quietInspector({ store }));
  const file: string = (await (await ask('test', { key: threadId })).json()).text;

  const [code, literal] = file.split('\nconst state: ThreadState = ');
  const { stored: _, ...wanted } = state;
  expect(JSON.stringify(runInThisContext(`(${literal.replace(/;\n$/, '')})`))).toBe(JSON.stringify(wanted));
  expect(JSON.parse(/^test\((".*"), async/m.exec(code)?.[1] ?? '')).toContain(threadId);
  expect(file).not.toMatch(/[\u2028\u202e]/);
});
