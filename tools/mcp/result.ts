import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { type ContentPart, toolContent } from 'runchart';
import type { McpToolOptions } from './config.ts';
import { reportedError } from './failure.ts';

const text = (value: string): ContentPart => ({ type: 'text', text: value });

/** A server may send any string as a media type, with parameters or none at all. */
const file = (data: string, mimeType = ''): ContentPart => ({
  type: 'file',
  mediaType: /^[\w.+-]{1,127}\/[\w.+-]{1,127}/.exec(mimeType)?.[0] ?? 'application/octet-stream',
  data,
});

function partsOf(block: ContentBlock): ContentPart[] {
  switch (block.type) {
    case 'text':
      return [text(block.text)];
    case 'image':
    case 'audio':
      return [file(block.data, block.mimeType)];
    case 'resource_link':
      return [text(`[Link to the resource ${block.uri}] ${block.description ?? block.name}`)];
    case 'resource': {
      const { resource } = block;
      const body = 'text' in resource ? text(resource.text) : file(resource.blob, resource.mimeType);
      return [text(`[The resource ${resource.uri}]`), body];
    }
  }
}

const textOf = (parts: readonly ContentPart[]): string =>
  parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');

function spells(part: ContentPart, value: unknown): boolean {
  try {
    return part.type === 'text' && isDeepStrictEqual(JSON.parse(part.text), value);
  } catch {
    return false;
  }
}

/**
 * The model should get each fact once, and no image as base64. Servers repeat the structured value as JSON text, as
 * the protocol advises, or wrap their content in a single field of it.
 */
function repeats(structured: unknown, content: readonly ContentBlock[], parts: readonly ContentPart[]): boolean {
  const [only, ...others] = Object.values(structured ?? {});
  if (others.length === 0 && (only === textOf(parts) || isDeepStrictEqual(only, content))) return true;
  return parts.some((part) => spells(part, structured));
}

/** JSON for the model, in which media that it also gets as a file is not spelt out. */
function jsonPart(structured: unknown, parts: readonly ContentPart[]): ContentPart {
  const media = new Set<unknown>(parts.flatMap((part) => (part.type === 'file' && part.data) || []));
  return text(JSON.stringify(structured, (_, value) => (media.has(value) ? '[attached]' : value)));
}

/** What a call returns. The host gets the structured value if there is one, else the text, else the parts. */
export function valueFrom(
  { content = [], structuredContent: structured, isError }: CallToolResult,
  options: McpToolOptions,
): unknown {
  const parts = content.flatMap(partsOf);
  if (structured !== undefined) {
    if (!isError && parts.length <= 1 && parts.every((part) => spells(part, structured))) return structured;
    if (!repeats(structured, content, parts)) parts.push(jsonPart(structured, parts));
  }
  if (isError) throw reportedError(textOf(parts), options);
  const isText = structured === undefined && parts.every((part) => part.type === 'text');
  return isText ? textOf(parts) : toolContent(parts, structured);
}
