// Mammoth passes over what it does not know. This puts each such thing in terms that it does know, where it stands.
import { texOf } from './equation.ts';
import { attributeOf, childOf, childrenOf, descendantsOf, wordsOf, type XmlNode } from './xml.ts';

/** The ids of the styles that the new runs of text have. */
export const EQUATION_STYLE = 'RunchartEquation';
export const MARK_STYLE = 'RunchartMark';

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

/** Changes one part of a document in place. */
export function rewrite(root: XmlNode): void {
  const { namespaceURI, ownerDocument } = root;
  function element(name: string, ...children: XmlNode[]): XmlNode {
    const made = ownerDocument.createElementNS(namespaceURI, `w:${name}`);
    for (const child of children) made.appendChild(child);
    return made;
  }
  function run(style: string, text: string): XmlNode {
    const styled = element('rStyle');
    styled.setAttributeNS(namespaceURI, 'w:val', style);
    return element('r', element('rPr', styled), element('t', ownerDocument.createTextNode(text)));
  }
  const mark = (text: string): XmlNode => run(MARK_STYLE, text);
  const visited = (node: XmlNode | undefined): XmlNode[] => {
    if (node) visit(node);
    return childrenOf(node);
  };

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
        return [
          ...visited(childOf(node, 'rubyBase')),
          element('t', ownerDocument.createTextNode(`(${wordsOf(childOf(node, 'rt'))})`)),
        ];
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
      else {
        for (const other of others) parent.insertBefore(other, node);
        parent.removeChild(node);
      }
    }
  }
  visit(root);
}
