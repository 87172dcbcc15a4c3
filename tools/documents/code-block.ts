import type { Element } from './element.ts';

const NOT_CODE = ['BUTTON', 'SCRIPT', 'STYLE'];

const languageOf = (element: Element | undefined): string | undefined =>
  /\blanguage-([^\s`]+)/.exec(element?.getAttribute('class') ?? '')?.[1];

/** Highlighters wrap each line in a `<div>`, and some pages give one sample in several languages. */
function needsLineEnd(node: Element): boolean {
  const next = node.nextSibling;
  if (next?.nodeName === '#text' && next.textContent.startsWith('\n')) return false;
  return node.nodeName === 'DIV' || (node.nodeName === 'CODE' && languageOf(node) !== undefined);
}

function textIn(parent: Element): string {
  let text = '';
  for (let node = parent.firstChild; node; node = node.nextSibling) {
    if (node.nodeName === '#text') text += node.textContent;
    else if (node.nodeName === 'BR') text += '\n';
    else if (needsLineEnd(node)) text += textIn(node).replace(/\n?$/, '\n');
    else if (!NOT_CODE.includes(node.nodeName)) text += textIn(node);
  }
  return text;
}

/** Turndown's own rule takes only a `<pre>` that starts with `<code>`, and drops whatever follows that. */
export function codeBlock(pre: Element): string {
  const code = textIn(pre).trimEnd();
  const longest = (code.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${languageOf(pre.querySelector('code')) ?? languageOf(pre) ?? ''}\n${code}\n${fence}`;
}
