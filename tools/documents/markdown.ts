import { createRequire } from 'node:module';
import type { ConvertedDocument } from 'runchart';
import Turndown from 'turndown';

/** The part of a DOM element that the rules read. */
interface Element {
  readonly nodeName: string;
  readonly textContent: string;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | undefined;
  closest(selector: string): Element | null;
}

const { gfm }: { gfm: Turndown.Plugin } = createRequire(import.meta.url)('@joplin/turndown-plugin-gfm');

const UNSEEN = new Set(['script', 'style', 'noscript', 'template', 'svg', 'iframe', 'title']);

/** With one of these in it, a table is laying out a page, and the plugin would pass it on as raw HTML. */
const LAYOUT = 'table, h1, h2, h3, h4, h5, h6';
const BLOCKS = 'ul, ol, hr, blockquote';

const oneLine = (text: string | null): string => (text ?? '').replace(/\s+/g, ' ').trim();

/** An absolute target where there is a base. Script and inline data are of no use to a reader, and can be huge. */
function targetOf(reference: string | null, base: string | undefined): string | undefined {
  if (!reference) return undefined;
  const target = URL.parse(reference, base)?.href ?? reference.trim();
  return /^(data|javascript):/.test(target) ? undefined : target.replace(/[()]/g, '\\$&').replaceAll(' ', '%20');
}

export function htmlToMarkdown(html: string, url?: string): ConvertedDocument {
  const turndown = new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced', bulletListMarker: '-' }).use(gfm);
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

  // A later rule wins over an earlier one.
  const layouts = new Map<Element | null, boolean>();
  function inLayout(node: Element): boolean {
    const table = node.closest('table');
    if (!layouts.has(table)) layouts.set(table, Boolean(table?.querySelector(LAYOUT)));
    return layouts.get(table) as boolean;
  }
  rule(
    (node) =>
      (tag('TABLE')(node) && node.querySelector(BLOCKS)) ||
      (tag('TABLE', 'CAPTION', 'TR', 'TD', 'TH')(node) && inLayout(node)) ||
      (tag('CAPTION')(node) && node.closest('table')?.querySelector(BLOCKS)),
    (content) => `\n\n${content}\n\n`,
  );
  rule(
    (node) => tag('PRE')(node) && !node.querySelector('code'),
    (_, { textContent }) => {
      const longest = (textContent.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
      const fence = '`'.repeat(longest + 1);
      return `\n\n${fence}\n${textContent.trimEnd()}\n${fence}\n\n`;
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
