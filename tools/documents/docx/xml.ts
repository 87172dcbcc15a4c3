import { createRequire } from 'node:module';

// Imported, its types would add the globals of a browser to the whole program.
const { DOMParser, XMLSerializer } = createRequire(import.meta.url)('@xmldom/xmldom');

/** The part of an XML node that is used here. */
export interface XmlNode {
  readonly localName: string | null;
  readonly namespaceURI: string | null;
  readonly textContent: string;
  readonly childNodes: ArrayLike<XmlNode> | null;
  readonly attributes: ArrayLike<{ readonly localName: string; readonly value: string }>;
  readonly parentNode: XmlNode;
  readonly ownerDocument: {
    createElementNS(namespace: string | null, name: string): XmlNode;
    createTextNode(text: string): XmlNode;
  };
  appendChild(child: XmlNode): void;
  insertBefore(child: XmlNode, before: XmlNode): void;
  removeChild(child: XmlNode): void;
  setAttributeNS(namespace: string | null, name: string, value: string): void;
  getElementsByTagNameNS(namespace: string, name: string): ArrayLike<XmlNode>;
}

/** The root element of a text, which may start with a BOM. */
export const parseXml = (text: string): XmlNode =>
  new DOMParser().parseFromString(text.trimStart(), 'text/xml').documentElement;

export const writeXml = (root: XmlNode): string => new XMLSerializer().serializeToString(root);

export const childrenOf = (node: XmlNode | undefined, name?: string): XmlNode[] =>
  Array.from(node?.childNodes ?? []).filter(({ localName }) => localName && (name === undefined || localName === name));

export const childOf = (node: XmlNode | undefined, name: string): XmlNode | undefined => childrenOf(node, name)[0];

export const descendantsOf = (node: XmlNode, name: string): XmlNode[] =>
  Array.from(node.getElementsByTagNameNS('*', name));

export const attributeOf = (node: XmlNode | undefined, name: string): string | undefined =>
  Array.from(node?.attributes ?? []).find(({ localName }) => localName === name)?.value;

/** The words in a node, paragraph by paragraph, with no formatting. */
export function wordsOf(node: XmlNode | undefined): string {
  const { localName, textContent = '' } = node ?? {};
  if (localName === 't') return textContent;
  if (localName === 'sym') return '(symbol)';
  const inner = childrenOf(node).map(wordsOf).join('');
  return ['p', 'tab', 'br'].includes(localName ?? '') ? `${inner} ` : inner;
}
