import type { ConvertedDocument } from 'runchart';
import Turndown from 'turndown';
import { codeBlock } from './code-block.ts';
import type { Element } from './element.ts';
import { Table } from './table.ts';

/** A Unicode noncharacter, which no page has a use for. */
const BREAK = '\uFDD0';

const UNSEEN = new Set(['script', 'style', 'noscript', 'template', 'title']);

const EMBEDDED: Record<string, string> = {
  IFRAME: 'Embedded page',
  VIDEO: 'Video',
  AUDIO: 'Audio',
  EMBED: 'Embedded file',
  OBJECT: 'Embedded file',
};

/** The kinds of `<input>` whose value a reader does not see as text. */
const NO_TEXT = ['hidden', 'password', 'image', 'file'];

/** With one of these in it, a table is laying out a page, and its cells are read one after another. */
const LAYOUT = 'table, pre, h1, h2, h3, h4, h5, h6';

/** An element whose text is written in brackets, as a word from the converter. */
export const MARK_TAG = 'runchart-mark';

/** An element with text that the document has and does not show. */
export const HIDDEN_TAG = 'runchart-hidden';

const block = (text: string): string => `\n\n${text}\n\n`;

const oneLine = (text: string | null): string => (text ?? '').replace(/\s+/g, ' ').trim();

/** An absolute target where there is a base. Script and inline data are of no use to a reader, and can be huge. */
function targetOf(reference: string | null, base: string | undefined): string | undefined {
  if (!reference) return undefined;
  const target = URL.parse(reference, base)?.href ?? reference.trim();
  return /^(data|javascript):/.test(target) ? undefined : target.replace(/[()]/g, '\\$&').replaceAll(' ', '%20');
}

const isNumbered = ({ nodeName, parentNode }: Element): boolean => nodeName === 'LI' && parentNode.nodeName === 'OL';

/** Returns a function that numbers items as they come. Turndown's own rule searches the list for each. */
function itemCounter(): (item: Element) => number {
  const next = new Map<Element, number>();
  return (item) => {
    const list = item.parentNode;
    const isReversed = list.getAttribute('reversed') !== null;
    const given = item.getAttribute('value') ?? next.get(list) ?? list.getAttribute('start');
    const number = Number(given ?? (isReversed ? list.childElementCount : 1)) || 0;
    next.set(list, number + (isReversed ? -1 : 1));
    return number;
  };
}

/** Returns a function that says whether an option is chosen. A drop-down list with no stated choice shows its first. */
function choices(): (option: Element, select: Element) => boolean {
  const chosen = new Map<Element, Element | undefined>();
  return (option, select) => {
    if (select.getAttribute('multiple') !== null) return option.getAttribute('selected') !== null;
    if (!chosen.has(select)) {
      const first =
        Number(select.getAttribute('size')) > 1 ? undefined : select.querySelector('option:not([disabled])');
      chosen.set(select, Array.from(select.querySelectorAll('option[selected]')).at(-1) ?? first);
    }
    return chosen.get(select) === option;
  };
}

export function htmlToMarkdown(html: string, url?: string): ConvertedDocument {
  const numberOf = itemCounter();
  const turndown = new Turndown({
    headingStyle: 'atx',
    bulletListMarker: '-',
    // No rule sees an element with nothing in it, but an empty row or item still takes its place.
    blankReplacement(content, blank) {
      const node = blank as Element;
      if (node.nodeName === 'TR') tableOf(node)?.endRow();
      if (isNumbered(node)) numberOf(node);
      if (node.nodeName in EMBEDDED) return embedded(node);
      // An empty `<object>` leaves the elements around it empty too, and its mark has to pass through them.
      if (content.trim()) return node.isBlock ? block(content.trim()) : content;
      return node.isBlock ? '\n\n' : '';
    },
  });
  let title: string | undefined;
  let base = url;
  function embedded(node: Element): string {
    const source =
      node.getAttribute('src') ?? node.getAttribute('data') ?? node.querySelector('source')?.getAttribute('src');
    const target = targetOf(source ?? null, base);
    return `[${EMBEDDED[node.nodeName]}]${target ? `(${target})` : ''}`;
  }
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
  rule(isNumbered, (content, node) => {
    const marker = `${numberOf(node)}. `;
    return `${marker}${content.trim().replaceAll('\n', `\n${' '.repeat(marker.length)}`)}\n`;
  });
  rule(tag('DEL', 'S', 'STRIKE'), (content) => `~~${content}~~`);
  rule(tag('PRE'), (_, node) => block(codeBlock(node)));
  // As bare text these would run together, and 10⁶ would read as 106.
  rule(tag('SUP'), (content) => `<sup>${content}</sup>`);
  rule(tag('SUB'), (content) => `<sub>${content}</sub>`);
  rule(tag('SUMMARY', 'LEGEND'), block);
  const isChosen = choices();
  rule(tag('OPTION'), (content, node) => {
    const select = node.closest('select');
    return block(select ? `${isChosen(node, select) ? '[x]' : '[ ]'} ${content}` : content);
  });
  rule(tag('BUTTON'), (content, { nextSibling }) => (nextSibling?.nodeName === 'BUTTON' ? `${content} ` : content));
  rule(tag('math'), (_, node) => {
    const tex = node.getAttribute('alttext') ?? node.querySelector('[encoding="application/x-tex"]')?.textContent;
    return tex ? `$${oneLine(tex)}$` : node.outerHTML;
  });
  rule(tag('INPUT'), (_, node) => {
    const type = node.getAttribute('type')?.toLowerCase() ?? 'text';
    if (type === 'checkbox' || type === 'radio') return node.getAttribute('checked') === null ? '[ ]' : '[x]';
    const value = oneLine(node.getAttribute('value'));
    return value && !NO_TEXT.includes(type) ? `[${value}]` : '';
  });
  rule(tag(...Object.keys(EMBEDDED)), (content, node) => embedded(node) + (tag('OBJECT')(node) ? content : ''));
  // Most drawings are icons. One that has words in it is likely to be a chart.
  rule(tag('svg'), (_, node) => {
    const words = Array.from(node.querySelectorAll('text'), ({ textContent }) => oneLine(textContent));
    return words.length > 0 ? `[Drawing: ${words.join('; ')}]` : '';
  });
  rule(tag('RT'), (content) => `(${content})`);
  rule(tag('RP'), () => '');
  rule(tag(MARK_TAG.toUpperCase()), (_, node) => `[${node.textContent}]`);
  rule(tag(HIDDEN_TAG.toUpperCase()), (content) => `[Hidden text: ${content}]`);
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
    if (target) return `![${alt}](${target})`;
    // An empty `alt` is how a page says that a picture is only for show.
    return node.getAttribute('alt') === null ? '[Image]' : alt && `[Image: ${alt}]`;
  });
  rule(
    (node) => UNSEEN.has(node.nodeName.toLowerCase()),
    (_, node) => {
      if (node.nodeName === 'TITLE') title ??= oneLine(node.textContent);
      return '';
    },
  );

  // Turndown trims its output with a pattern that is quadratic in a run of blanks, so long ones are broken up for it.
  rule(
    (node) => node.getAttribute('id') === 'runchart-page',
    (content) => content.trimEnd().replace(/\s{200}/g, `$&${BREAK}`),
  );

  const text = turndown.turndown(`<output id="runchart-page">${html}`).replaceAll(BREAK, '');
  return title ? { text, title } : { text };
}
