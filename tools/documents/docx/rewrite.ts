// Mammoth passes over what it does not know. This puts each such thing in terms that it does know, where it stands.
import { texOf } from './equation.ts';
import type { Formatting } from './formatting.ts';
import { attributeOf, childOf, childrenOf, descendantsOf, wordsOf, type XmlNode } from './xml.ts';

/** The ids of the styles that the new runs of text have. */
export const EQUATION_STYLE = 'RunchartEquation';
export const MARK_STYLE = 'RunchartMark';
export const HIDDEN_STYLE = 'RunchartHidden';

const DRAWINGS: Record<string, string> = { chart: 'Chart', chartex: 'Chart', diagram: 'Diagram' };

/** Names a drawing, with its description and its words. */
function describe(node: XmlNode): string {
  const kind = attributeOf(descendantsOf(node, 'graphicData')[0], 'uri')?.split('/').at(-1) ?? '';
  const [about] = descendantsOf(node, 'docPr');
  const words = [
    attributeOf(about, 'descr') || attributeOf(about, 'title'),
    ...descendantsOf(node, 'textpath').map((path) => attributeOf(path, 'string')),
    wordsOf(node).trim(),
  ].filter(Boolean);
  return `${DRAWINGS[kind] ?? 'Drawing'}, not shown${words.length > 0 ? `: ${words.join('; ')}` : ''}`;
}

/** Fonts that draw other signs in the places of letters, so that an `m` is a µ. */
const SYMBOL_FONT = /^(symbol|wingdings( [23])?|webdings|marlett|mt extra|(itc )?zapf ?dingbats|monotype sorts)$/i;
/** Word also keeps the signs of such a font as these private characters. */
const PRIVATE_SIGN = /([\uF020-\uF0FF])/;
const ANY_SIGN = /([!-\u00FF\uF020-\uF0FF])/;
/** The fonts whose signs Mammoth knows. */
const KNOWN_FONT = /^(symbol|wingdings( [23])?|webdings)$/i;

/** What a drop-down list of an old form shows. */
function choiceIn(list: XmlNode): string {
  const index = Number(attributeOf(childOf(list, 'result') ?? childOf(list, 'default'), 'val') ?? 0);
  return attributeOf(childrenOf(list, 'listEntry')[index], 'val') ?? '';
}

function replace(node: XmlNode, others: readonly XmlNode[]): void {
  for (const other of others) node.parentNode.insertBefore(other, node);
  node.parentNode.removeChild(node);
}

/** Changes one part of a document in place. */
export function rewrite(root: XmlNode, formattingOf: (run: XmlNode) => Formatting): void {
  const { namespaceURI, ownerDocument } = root;
  function element(name: string, ...children: XmlNode[]): XmlNode {
    const made = ownerDocument.createElementNS(namespaceURI, `w:${name}`);
    for (const child of children) made.appendChild(child);
    return made;
  }
  function empty(name: string, attributes: Record<string, string>): XmlNode {
    const made = element(name);
    for (const [key, value] of Object.entries(attributes)) made.setAttributeNS(namespaceURI, `w:${key}`, value);
    return made;
  }
  const words = (text: string): XmlNode => element('t', ownerDocument.createTextNode(text));
  const styled = (val: string, ...content: XmlNode[]): XmlNode =>
    element('r', element('rPr', empty('rStyle', { val })), ...content);
  const run = (style: string, text: string): XmlNode => styled(style, words(text));
  const mark = (text: string): XmlNode => run(MARK_STYLE, text);
  const visited = (node: XmlNode | undefined): XmlNode[] => {
    if (node) visit(node);
    return childrenOf(node);
  };

  function sign(character: string, font = ''): XmlNode {
    const char = character.charCodeAt(0).toString(16).toUpperCase();
    return KNOWN_FONT.test(font) ? empty('sym', { font, char }) : mark(`Symbol, not shown${font && `: ${font}`}`);
  }

  /** Writes out what the formatting of a run means. */
  function spellOut(node: XmlNode): void {
    const { font, isStruck, isHidden } = formattingOf(node);
    const signs = SYMBOL_FONT.test(font ?? '') ? ANY_SIGN : PRIVATE_SIGN;
    for (const text of childrenOf(node, 't')) {
      const pieces = text.textContent.split(signs);
      if (pieces.length === 1 && !isStruck && !isHidden) continue;
      let content = pieces.map((piece, at) => (at % 2 === 1 ? sign(piece, font) : words(piece)));
      if (isStruck) content = [element('r', element('rPr', element('strike')), ...content)];
      replace(text, isHidden ? [styled(HIDDEN_STYLE, ...content)] : content);
    }
    const properties = childOf(node, 'rPr');
    if (childrenOf(node, 'r').length > 0) for (const own of childrenOf(properties, 'strike')) replace(own, []);
    for (const field of childrenOf(node, 'fldChar'))
      for (const list of descendantsOf(field, 'ddList')) node.appendChild(mark(choiceIn(list)));
  }

  /** What takes the place of a node, or `undefined` if it stays. */
  function standIn(node: XmlNode): XmlNode[] | undefined {
    const has = (name: string): boolean => descendantsOf(node, name).length > 0;
    switch (node.localName) {
      case 'oMath':
      case 'oMathPara':
        return [run(EQUATION_STYLE, texOf(node))];
      case 'AlternateContent':
        return visited([childOf(node, 'Fallback'), childOf(node, 'Choice')].find((way) => childrenOf(way).length > 0));
      case 'drawing':
        return attributeOf(descendantsOf(node, 'graphicData')[0], 'uri')?.endsWith('/picture')
          ? undefined
          : [mark(describe(node))];
      case 'pict': {
        const boxes = descendantsOf(node, 'txbxContent');
        if (boxes.length === 0) return [mark(has('imagedata') ? 'Image' : describe(node))];
        // Mammoth looks into only some kinds of shape.
        return [element('pict', ...boxes.flatMap(visited))];
      }
      case 'object':
        return [
          mark(
            `Embedded object, not shown: ${attributeOf(descendantsOf(node, 'OLEObject')[0], 'ProgID') ?? 'of no stated kind'}`,
          ),
        ];
      case 'altChunk':
        return [element('p', mark('Embedded document, not shown'))];
      case 'fldSimple':
      case 'dir':
      case 'bdo':
        return visited(node);
      case 'ruby':
        return [...visited(childOf(node, 'rubyBase')), words(`(${wordsOf(childOf(node, 'rt'))})`)];
      case 'cr':
        return [element('br')];
      case 'br':
        // A break of the page or the column also parts two words.
        return attributeOf(node, 'type') === undefined ? undefined : [element('tab')];
      case 'ptab':
        return [element('tab')];
      case 'trPr': {
        // A row may start in a later column, with no cells before that.
        const skipped = Math.min(Number(attributeOf(childOf(node, 'gridBefore'), 'val')) || 0, 63);
        return skipped > 0
          ? [element('trPr', ...childrenOf(node)), ...Array.from({ length: skipped }, () => element('tc'))]
          : undefined;
      }
      default:
        return undefined;
    }
  }

  function visit(parent: XmlNode): void {
    for (const node of childrenOf(parent)) {
      const others = standIn(node);
      if (others === undefined) visit(node);
      else replace(node, others);
    }
  }
  // The runs of an equation are of another namespace, and become TeX.
  for (const node of descendantsOf(root, 'r')) if (node.namespaceURI === namespaceURI) spellOut(node);
  visit(root);
}
