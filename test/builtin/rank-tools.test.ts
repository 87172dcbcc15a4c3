import { expect, test } from 'vitest';
import { rankTools } from '../../src/builtin/rank-tools.ts';

const declared = (name: string, description: string, properties = {}) =>
  ({ type: 'function', name, description, inputSchema: { type: 'object', properties } }) as const;

const TOOLS = [
  declared('restartService', 'Brings a process back up.'),
  declared('list_GitHubIssues', 'Shows what is open.'),
  declared('invoice', 'Sends a bill.', { vat_number: { description: 'The tax registration.' } }),
  declared('invoice_invoice_copy', 'Copies an invoice to another invoice.'),
  declared('zh1', '查询指定城市的天气预报'),
  declared('zh2', '为客户的订单办理退款'),
  declared('ja1', '会議室を予約します'),
  declared('ja2', 'ユーザーのパスワードをリセットします'),
  declared('ko1', '주문을 취소합니다'),
];

test.each([
  ['restarting services', 'restartService'],
  ['github', 'list_GitHubIssues'],
  ['issue', 'list_GitHubIssues'],
  ['vat', 'invoice'],
  ['tax', 'invoice'],
  ['invoice', 'invoice'],
  ['明天北京天气怎么样', 'zh1'],
  ['我要退款', 'zh2'],
  ['会議室の予約をしたい', 'ja1'],
  ['パスワードを忘れた', 'ja2'],
  ['ﾊﾟｽﾜｰﾄﾞ', 'ja2'],
  ['주문 취소', 'ko1'],
])('%s finds %s first', (query, name) => {
  expect(rankTools(TOOLS, query)[0]?.name).toBe(name);
});

test.each(['', '?!', 'the', 'zebra', 'constructor __proto__'])('%j finds nothing', (query) => {
  expect(rankTools(TOOLS, query)).toEqual([]);
});

test('equal lists share an index, and a list that only starts the same has its own', () => {
  let reads = 0;
  const first = Object.defineProperty({ ...declared('one', '') }, 'description', { get: () => `read ${++reads}` });
  const [red, blue] = [declared('red', 'Paints.'), declared('blue', 'Paints.')];
  expect(rankTools([first, red], 'paint')).toEqual([red]);
  expect(rankTools([first, blue], 'paint')).toEqual([blue]);
  expect(rankTools([first, red], 'paint')).toEqual([red]);
  expect(reads).toBe(2);
});
