import { checkOptions, type DocumentConverter, is, ToolError } from 'runchart';
import { MAX_TIMER_MS } from '../timer.ts';
import { decode } from './decode.ts';
import { formatOf, parseMediaType } from './formats.ts';
import { parse } from './parse.ts';
import type { Source } from './parser.ts';

export interface LocalConverterOptions {
  /** For one document. Default 60 seconds. */
  readonly timeoutMs?: number;
  /** For the process that parses one document. Default 1 GiB. */
  readonly maxMemoryBytes?: number;
}

const SHAPE = { timeoutMs: is.wholeNumber(1), maxMemoryBytes: is.wholeNumber(1) };

/**
 * The default `bindings.documentConverter`: PDF to text, DOCX and HTML to Markdown, and text as it is.
 *
 * @example
 * const { text } = await localConverter().convert({ data: await readFile('a.pdf'), mediaType: 'application/pdf' });
 */
export function localConverter(options: LocalConverterOptions = {}): DocumentConverter {
  checkOptions('invalid_definition', 'localConverter()', options, SHAPE);
  const { timeoutMs = 60_000, maxMemoryBytes = 2 ** 30 } = options;
  return {
    async convert({ data, mediaType, url }, { signal } = {}) {
      const type = parseMediaType(mediaType);
      const format = formatOf(type);
      if (format === undefined) {
        throw new ToolError(`A document of type ${type.essence} cannot be read. PDF, DOCX, HTML and text can.`);
      }
      const parsed = (source: Source) =>
        parse({ ...source, maxMemoryBytes }, Math.min(timeoutMs, MAX_TIMER_MS), signal);
      if (format === 'pdf' || format === 'docx') return parsed({ format, data });
      const { text, notes } = await decode({ data, mediaType });
      const converted = format === 'html' ? await parsed({ format, text, url }) : { text };
      return { ...converted, text: [...notes, converted.text].join('\n\n') };
    },
  };
}
