import type { ConvertedDocument } from 'runchart';
import Turndown from 'turndown';
import { Table } from './table.ts';

/** The part of a DOM element that the rules read. */
interface Element {
  readonly nodeName: string;
  readonly textContent: string;
  readonly parentNode: Element;
  readonly isBlock: boolean;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | undefined;
  closest(selector: string): Element | null;
}

const UNSEEN = new Set(['script', 'style', 'noscript', 'template', 'svg', 'iframe', 'title']);

/** With one of these in it, a table is laying out a page, and its cells are read one after another. */
const LAYOUT = 'table, pre, h1, h2, h3, h4, h5, h6';

const block = (text: string): string => `\n\n${text}\n\n`;

const oneLine = (text: string | null): string => (text ?? '').replace(/\s+/g, ' ').trim();

/** An absolute target where there is a base. Script and inline data are of no use to a reader, and can be huge. */
function targetOf(reference: string | null, base: string | undefined): string | undefined {
  if (!reference) return undefined;
  const target = URL.parse(reference, base)?.href ?? reference.trim();
  return /^(data|javascript):/.test(target) ? undefined : target.replace(/[()]/g, '\\$&').replaceAll(' ', '%20');
}

export function htmlToMarkdown(html: string, url?: string): ConvertedDocument {
  const turndown = new Turndown({
    headingStyle: 'atx',
    codeBlockStyle: 'fenced',
    bulletListMarker: '-',
    // No rule sees an element with nothing in it, and a cell above may reach into an empty row.
    blankReplacement(_, blank) {
      const node = blank as Element;
      if (node.nodeName === 'TR') tableOf(node)?.endRow();
      return node.isBlock ? '\n\n' : '';
    },
  });
  let title: string | undefined;
  let base = url;
  const rule = (applies: (node: Element) => unknown, write: (content: string, node: Element) => string): void => {
    turndown.addRule('', {
      filter: (node) => Boolean(applies(node as Element)),
      replacement: (content, node) => write(content, node as Element),
    });
  };
  const tag =
    (...names: string[]) =>
    (node: Element) =>
      names.includes(node.nodeName);

  const tables = new Map<Element | null, Table | undefined>();
  function tableOf(node: Element): Table | undefined {
    const element = node.closest('table');
    if (!tables.has(element)) tables.set(element, element?.querySelector(LAYOUT) ? undefined : new Table());
    return tables.get(element);
  }

  rule(tag('TD', 'TH'), (content, node) => {
    const table = tableOf(node);
    table?.addCell(content, node.getAttribute('colspan'), node.getAttribute('rowspan'));
    return table ? '' : block(content);
  });
  rule(tag('TR'), (content, node) => {
    tableOf(node)?.endRow();
    return content;
  });
  rule(tag('TABLE'), (content, node) =>
    block([content.trim(), tableOf(node)?.toString()].filter(Boolean).join('\n\n')),
  );
  // Turndown's own rule searches the list for each item.
  const numbers = new Map<Element, number>();
  rule(
    (node) => tag('LI')(node) && tag('OL')(node.parentNode),
    (content, { parentNode: list }) => {
      const number = numbers.get(list) ?? (Number(list.getAttribute('start') ?? 1) || 0);
      numbers.set(list, number + 1);
      const marker = `${number}. `;
      return `${marker}${content.trim().replaceAll('\n', `\n${' '.repeat(marker.length)}`)}\n`;
    },
  );
  rule(tag('DEL', 'S', 'STRIKE'), (content) => `~~${content}~~`);
  rule(
    (node) => tag('PRE')(node) && !node.querySelector('code'),
    (_, { textContent }) => {
      const longest = (textContent.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
      const fence = '`'.repeat(longest + 1);
      return block(`${fence}\n${textContent.trimEnd()}\n${fence}`);
    },
  );
  rule(tag('BASE'), (_, node) => {
    base = URL.parse(node.getAttribute('href') ?? '', url)?.href ?? url;
    return '';
  });
  rule(tag('A'), (content, node) => {
    const target = targetOf(node.getAttribute('href'), base);
    return target && content.trim() ? `[${oneLine(content)}](${target})` : content;
  });
  rule(tag('IMG'), (_, node) => {
    const alt = turndown.escape(oneLine(node.getAttribute('alt')));
    const target = targetOf(node.getAttribute('src'), base);
    return target ? `![${alt}](${target})` : alt && `[Image: ${alt}]`;
  });
  rule(
    (node) => UNSEEN.has(node.nodeName.toLowerCase()),
    (_, node) => {
      if (node.nodeName === 'TITLE') title ??= oneLine(node.textContent);
      return '';
    },
  );

  const text = turndown.turndown(html);
  return title ? { text, title } : { text };
}
