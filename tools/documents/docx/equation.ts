import { attributeOf, childOf, childrenOf, type XmlNode } from './xml.ts';

const ACCENTS: Record<string, string> = {
  '\u0302': '\\hat',
  '\u0303': '\\tilde',
  '\u0304': '\\bar',
  '\u0305': '\\bar',
  '\u0307': '\\dot',
  '\u0308': '\\ddot',
  '\u20D7': '\\vec',
};

const escaped = (text: string): string => text.replace(/[{}%#$]/g, '\\$&');

/** Writes Word's markup for an equation as TeX. Symbols stay the characters that they are. */
export function texOf(node: XmlNode | undefined): string {
  if (node === undefined) return '';
  const name = node.localName ?? '';
  const part = (which: string): string => texOf(childOf(node, which));
  const property = (which: string): XmlNode | undefined => childOf(childOf(node, `${name}Pr`), which);
  const setting = (which: string): string | undefined => attributeOf(property(which), 'val');
  const all = (which?: string): string[] => childrenOf(node, which).map(texOf);
  const script = (sign: string, tex: string): string => tex && `${sign}{${tex}}`;
  const scripts = (): string => script('_', part('sub')) + script('^', part('sup'));
  const base = (): string => part('e').replace(/^.{2,}$/su, '{$&}');

  switch (name) {
    case 't':
      return escaped(node.textContent);
    case 'del':
    case 'moveFrom':
      return '';
    case 'f':
      return setting('type') === 'noBar'
        ? `{${part('num')} \\atop ${part('den')}}`
        : `\\frac{${part('num')}}{${part('den')}}`;
    case 'sSub':
    case 'sSup':
    case 'sSubSup':
      return base() + scripts();
    case 'sPre':
      return `{}${scripts()}${base()}`;
    case 'rad':
      return `\\sqrt${part('deg').replace(/.+/s, '[$&]')}{${part('e')}}`;
    case 'nary':
      return `${setting('chr') ?? '∫'}${scripts()}{${part('e')}}`;
    case 'd':
      return (
        escaped(setting('begChr') ?? '(') + all('e').join(setting('sepChr') ?? '|') + escaped(setting('endChr') ?? ')')
      );
    case 'func':
      return `${part('fName')} {${part('e')}}`;
    case 'limLow':
      return base() + script('_', part('lim'));
    case 'limUpp':
      return base() + script('^', part('lim'));
    case 'acc': {
      const accent = setting('chr') ?? '\u0302';
      return `${ACCENTS[accent] ?? `\\overset{${accent}}`}{${part('e')}}`;
    }
    case 'bar':
      return `\\${setting('pos') === 'top' ? 'over' : 'under'}line{${part('e')}}`;
    case 'groupChr':
      return `\\${setting('pos') === 'top' ? 'over' : 'under'}set{${setting('chr') ?? '⏟'}}{${part('e')}}`;
    case 'm':
      return `\\begin{matrix}${all('mr').join(' \\\\ ')}\\end{matrix}`;
    case 'mr':
      return all('e').join(' & ');
    case 'eqArr':
      return `\\begin{aligned}${all('e').join(' \\\\ ')}\\end{aligned}`;
    case 'oMathPara':
      return all('oMath').join(' \\\\ ');
    default:
      return all().join('');
  }
}
