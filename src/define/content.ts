import { checkOptions, is } from '../base/options.ts';

export type ContentPart =
  | { readonly type: 'text'; readonly text: string }
  | {
      readonly type: 'file';
      readonly mediaType: string;
      /** Bytes, or base64. */
      readonly data: Uint8Array | string;
      readonly filename?: string;
    };

/** A class, so that no data which a tool passes on can pose as one. */
export class ToolContent {
  readonly parts: readonly ContentPart[];
  /** What the host gets in `result.calls`, if not the parts. */
  readonly value: unknown;

  constructor(parts: readonly ContentPart[], value: unknown) {
    this.parts = parts;
    this.value = value;
  }
}

const TEXT = { type: is.oneOf('text', 'file'), text: is.string };
const FILE = {
  type: is.string,
  mediaType: is.name,
  data: (data: unknown) => (typeof data === 'string' || data instanceof Uint8Array ? undefined : 'bytes or base64'),
  filename: is.name,
};

/**
 * A result made of text and files. Return it from a tool, and images reach the model as images.
 *
 * @example
 * const result = toolContent([{ type: 'file', mediaType: 'image/png', data: await readFile('page.png') }]);
 */
export function toolContent(parts: readonly ContentPart[], value?: unknown): ToolContent {
  for (const [index, part] of parts.entries()) {
    const isFile = part?.type === 'file';
    checkOptions(
      'invalid_input',
      `toolContent()[${index}]`,
      part,
      isFile ? FILE : TEXT,
      isFile ? ['mediaType', 'data'] : ['type', 'text'],
    );
  }
  return new ToolContent(parts, value);
}
