const MARK = 'x-mcp-header';
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: readonly unknown[] = ['string', 'integer', 'boolean'];

/** Keywords whose values are data, in which a mark means nothing, and those whose keys are names of any kind. */
const DATA = ['const', 'default', 'enum', 'examples'];
const NAMED = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];

/**
 * Why the `x-mcp-header` marks in a schema break the protocol's rules, if they do. The client package has the same
 * check, but only inside a listing that fails whole for one malformed tool.
 */
export function headerMarkProblem(inputSchema: unknown): string | undefined {
  const names = new Set<string>();
  const places = [{ schema: inputSchema, isArgument: false }];
  for (const { schema, isArgument } of places) {
    if (typeof schema !== 'object' || schema === null) continue;
    if (MARK in schema) {
      const { [MARK]: name, type } = schema as Record<string, unknown>;
      if (!isArgument) return `An ${MARK} is not on a property that is reached through "properties" alone.`;
      if (typeof name !== 'string' || !TOKEN.test(name)) return `An ${MARK} is not a legal name for a header.`;
      if (!TYPES.includes(type)) return `An ${MARK} is on a property that is no string, integer or boolean.`;
      if (names.has(name.toLowerCase())) return `Two properties have the same ${MARK}.`;
      names.add(name.toLowerCase());
    }
    for (const [keyword, value] of Object.entries(schema)) {
      if (DATA.includes(keyword)) continue;
      const holdsArguments = keyword === 'properties' && (isArgument || schema === inputSchema);
      for (const inner of NAMED.includes(keyword) ? Object.values(value ?? {}) : [value]) {
        places.push({ schema: inner, isArgument: holdsArguments });
      }
    }
  }
  return undefined;
}
