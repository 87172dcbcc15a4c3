import { fileTypeFromBuffer } from 'file-type';
import JSZip from 'jszip';
import mammoth from 'mammoth';
import { HIDDEN_TAG, htmlToMarkdown, MARK_TAG } from '../markdown.ts';
import { formattingBy } from './formatting.ts';
import { EQUATION_STYLE, HIDDEN_STYLE, MARK_STYLE, rewrite } from './rewrite.ts';
import { descendantsOf, parseXml, wordsOf, writeXml } from './xml.ts';

const PARTS = /^word\/(document|footnotes|endnotes|comments|header|footer)\d*\.xml$/;
const MARGINS: Record<string, string> = { hdr: 'Page header', ftr: 'Page footer' };

const STYLES = [
  `r.${EQUATION_STYLE} => math:fresh > annotation[encoding='application/x-tex']`,
  `r.${MARK_STYLE} => ${MARK_TAG}:fresh`,
  `r.${HIDDEN_STYLE} => ${HIDDEN_TAG}`,
  'comment-reference => sup',
];

/** Mammoth's warnings about content that it left out, and the elements among them that hold none. */
const LEFT_OUT = /ignored|^Could not find/;
const NO_CONTENT = /Pr(Ex|Change)?$|perm(Start|End)$|Range(Start|End)$/;

const TRACKED = '[The document has tracked changes. It is shown as if they were all accepted.]';
const NUMBERED = '[Word numbers some paragraphs by itself. Here those numbers may differ or be missing.]';

/** Rewrites the parts that hold text, and returns notes on what is not in the body. */
async function prepare(zip: JSZip): Promise<Set<string>> {
  const notes = new Set<string>();
  const styles = await zip.file('word/styles.xml')?.async('string');
  const formattingOf = formattingBy(styles ? parseXml(styles) : undefined);
  for (const part of zip.file(PARTS)) {
    const root = parseXml(await part.async('string'));
    if (['ins', 'del', 'moveFrom'].some((name) => descendantsOf(root, name).length > 0)) notes.add(TRACKED);
    rewrite(root, formattingOf);
    const margin = MARGINS[root.localName ?? ''];
    const words = margin && wordsOf(root).replace(/\s+/g, ' ').trim();
    if (words) notes.add(`[${margin}: ${words}]`);
    zip.file(part.name, writeXml(root));
  }
  return notes;
}

async function whyUnreadable(data: Uint8Array): Promise<string> {
  if (data.length === 0) return 'the file is empty.';
  const { ext, mime } = (await fileTypeFromBuffer(data).catch(() => undefined)) ?? {};
  if (ext === 'cfb') return 'it is protected by a password, or is in the old .doc format.';
  if (mime && ext !== 'zip' && ext !== 'docx') return `its content is of the type ${mime}.`;
  return 'the file is damaged, cut short, or no Word document.';
}

/** The document as Markdown. Whatever cannot be shown is marked in its place, or named in a note above the text. */
export async function docxToMarkdown(data: Uint8Array): Promise<string> {
  const zip = await JSZip.loadAsync(data).catch(async (cause) => {
    throw new Error(await whyUnreadable(data), { cause });
  });
  const notes = await prepare(zip);
  function noteNumbers<Node extends { numbering?: { isOrdered: boolean }; children?: Node[] }>(node: Node): Node {
    if (node.numbering?.isOrdered) notes.add(NUMBERED);
    node.children?.forEach(noteNumbers);
    return node;
  }
  const { value, messages } = await mammoth.convertToHtml(
    { buffer: await zip.generateAsync({ type: 'nodebuffer' }) },
    {
      styleMap: STYLES,
      transformDocument: noteNumbers,
      convertImage: mammoth.images.imgElement(async () => ({ src: '' })),
    },
  );
  for (const { message } of messages) {
    if (LEFT_OUT.test(message) && !NO_CONTENT.test(message)) notes.add(`[Something is left out. ${message}]`);
  }
  return [...notes, htmlToMarkdown(value).text].join('\n\n');
}
