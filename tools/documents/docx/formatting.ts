import { attributeOf, childOf, childrenOf, descendantsOf, type XmlNode } from './xml.ts';

/** What changes the meaning of a run of text. */
export interface Formatting {
  readonly font: string | undefined;
  readonly isStruck: boolean;
  readonly isHidden: boolean;
}

const isOn = (property: XmlNode | undefined): boolean =>
  property !== undefined && !['0', 'false', 'off'].includes(attributeOf(property, 'val') ?? '');

function paragraphOf(run: XmlNode): XmlNode | undefined {
  let node: XmlNode | null = run;
  while (node && node.localName !== 'p') node = node.parentNode;
  return node ?? undefined;
}

/** Returns a function that finds a run's formatting: its own, its style's, its paragraph's style's, or the default. */
export function formattingBy(styles: XmlNode | undefined): (run: XmlNode) => Formatting {
  const byId = new Map(childrenOf(styles, 'style').map((style) => [attributeOf(style, 'styleId'), style]));
  const defaults = styles ? descendantsOf(styles, 'rPrDefault') : [];
  function lineOf(reference: XmlNode | undefined): XmlNode[] {
    const line = new Set<XmlNode>();
    const named = (node: XmlNode | undefined) => node && byId.get(attributeOf(node, 'val'));
    for (let style = named(reference); style && !line.has(style); style = named(childOf(style, 'basedOn')))
      line.add(style);
    return [...line];
  }
  const ofParagraphs = new Map<XmlNode | undefined, XmlNode[]>();
  return (run) => {
    const paragraph = paragraphOf(run);
    const inherited = ofParagraphs.get(paragraph) ?? lineOf(childOf(childOf(paragraph, 'pPr'), 'pStyle'));
    ofParagraphs.set(paragraph, inherited);
    const sources = [run, ...lineOf(childOf(childOf(run, 'rPr'), 'rStyle')), ...inherited, ...defaults];
    const all = (name: string): XmlNode[] => sources.flatMap((source) => childrenOf(childOf(source, 'rPr'), name));
    const fonts = all('rFonts').map((each) => attributeOf(each, 'asciiTheme') ?? attributeOf(each, 'ascii'));
    return {
      font: fonts.find(Boolean),
      isStruck: isOn(all('strike')[0]) || isOn(all('dstrike')[0]),
      isHidden: isOn(all('vanish')[0]),
    };
  };
}
