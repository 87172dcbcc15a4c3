import fc from 'fast-check';
import { type JsonSchema, tool } from 'runchart';
import { expect, test } from 'vitest';
import { unicodePattern } from '../../src/define/unicode-pattern.ts';
import { describeIssues } from '../../src/define/validation.ts';

const DRAFT_4 = { $schema: 'http://json-schema.org/draft-04/schema#' };
const DRAFT_7 = { $schema: 'http://json-schema.org/draft-07/schema#' };

const define = (input: JsonSchema) => tool({ name: 'work', description: '', input, execute() {} });
const holding = (v: unknown, more?: object) => ({ type: 'object', properties: { v }, required: ['v'], ...more });

async function complaint(input: JsonSchema, args: unknown) {
  const { issues } = await define(input).validate(args);
  return issues && describeIssues(issues);
}

test.each<[string, JsonSchema, good: unknown, bad: unknown]>([
  ['cents', holding({ multipleOf: 0.01 }), 19.99, 19.990000001],
  ['a maximum of zero', holding({ maximum: 0 }), 0, 1],
  ['a hyphen beside a class', holding({ pattern: '^[\\w-.]+$' }), 'a-b.c', 'a,b'],
  ['a Unicode property', holding({ pattern: '^[\\p{L}-_]+$' }), 'größe-a', 'p{L}'],
  ['such a pattern for names', holding({ patternProperties: { '^[\\w-.]+$': false } }), { ',': 1 }, { 'a-b': 1 }],
  [
    'two spellings of one pattern',
    holding({ patternProperties: { '\\_': { minimum: 1 }, _: { maximum: 1 } } }),
    { _: 1 },
    { _: 0 },
  ],
  ["draft-04's exclusiveMinimum", holding({ minimum: 0, exclusiveMinimum: true }, DRAFT_4), 0.5, 0],
  ['the same with no draft named', holding({ maximum: 9, exclusiveMaximum: true }), 8, 9],
  ['the same, switched off', holding({ minimum: 0, exclusiveMinimum: false }), 0, -1],
  [
    'the same in a part with its own draft',
    holding({ ...DRAFT_4, id: 'urn:a:b', minimum: 5, exclusiveMinimum: true }),
    6,
    5,
  ],
  ['a later keyword than the draft has', holding({ exclusiveMinimum: 5 }, DRAFT_4), 6, 5],
  [
    'a keyword beside a $ref',
    holding({ $ref: '#/definitions/n', maximum: 9 }, { ...DRAFT_7, definitions: { n: {} } }),
    9,
    10,
  ],
  ["OpenAPI's nullable", holding({ type: 'string', nullable: true }), null, 1],
  [
    "a $ref into OpenAPI's components",
    holding({ $ref: '#/components/n' }, { components: { n: { minimum: 5, exclusiveMinimum: true } } }),
    6,
    5,
  ],
  ['a name that every object inherits', holding({ required: ['toString'] }), { toString: 1 }, {}],
  ['no other names', holding({ properties: {}, additionalProperties: false }), {}, { constructor: 1 }],
  [
    'a nested $id',
    holding(
      { $id: 'urn:shop:amount', $defs: { inner: { type: 'integer' } }, $ref: '#/$defs/inner' },
      { $id: 'urn:shop:order' },
    ),
    1,
    'one',
  ],
  [
    'a $dynamicRef',
    holding({ $dynamicRef: '#item' }, { $defs: { item: { $dynamicAnchor: 'item', pattern: '^[\\w-.]$' } } }),
    '-',
    ',',
  ],
  ['unevaluatedItems', holding({ contains: { const: 1 }, unevaluatedItems: false }), [1], [1, 2]],
  ['a faulty definition that nothing uses', holding({ const: 1 }, { $defs: { a: { $ref: '#/none' } } }), 1, 2],
  [
    'fields named like keywords',
    holding({ properties: { $schema: { const: 1 }, pattern: {} } }),
    { $schema: 1 },
    { $schema: 2 },
  ],
  [
    'a value that JSON would change',
    holding({ properties: { a: { type: 'number' } } }),
    { a: undefined },
    { a: Number.NaN },
  ],
])('%s is checked, and the schema is sent as it was written', async (_, schema, good, bad) => {
  const written = structuredClone(schema);
  expect(await complaint(schema, { v: good })).toBeUndefined();
  expect(await complaint(schema, { v: bad })).toMatch(/^v\b/);
  expect(schema).toEqual(written);
  expect(define(schema).declaration).toMatchObject({ inputSchema: written });
});

test('the model is told every fault once, with its place and what is wanted', async () => {
  const schema = {
    type: 'object',
    properties: {
      lines: { items: { $ref: '#/$defs/line' } },
      'größe/cm': { type: 'integer' },
      speed: { enum: ['fast', 'slow'] },
    },
    required: ['order'],
    additionalProperties: false,
    $defs: { line: { properties: { sku: { pattern: '^[A-Z]+$' } } } },
  };
  const args = { lines: [{ sku: 'A' }, { sku: 'b' }], 'größe/cm': '3', speed: 'now', note: '' };
  expect((await complaint(schema, args))?.split('; ')).toEqual([
    'Instance does not have required property "order"',
    'lines.1.sku: must match the pattern ^[A-Z]+$',
    'größe/cm: Instance type "string" is invalid. Expected "integer"',
    'speed: Instance does not match any of ["fast","slow"]',
    'note: is not allowed',
  ]);
});

test.each([
  [{ type: 'text' }, `'type' must be among array, boolean, integer, null, number, object, string, but is "text"`],
  [{ maximum: 'ten' }, "'maximum' must be a number"],
  [{ required: true }, "'required' must be a list of names"],
  [{ properties: { a: 'string' } }, "'properties' must be an object of schemas"],
  [{ anyOf: { type: 'string' } }, "'anyOf' must be a list of schemas"],
  [{ items: [{ not: { enum: 'a' } }] }, "'enum' must be a list"],
  [{ pattern: '^a\\Z' }, 'Invalid regular expression'],
  [{ pattern: '^[[:alpha:]]+$' }, 'the POSIX class [:alpha:]'],
  [{ patternProperties: { '[_[:digit:]-]': {} } }, 'the POSIX class [:digit:]'],
  [{ $ref: 'other.json' }, "the $ref 'other.json' leads to nothing in the schema"],
])('%j is refused when the tool is defined', (v, why) => {
  expect(() => define(holding(v))).toThrow(why);
});

test('a respelt pattern matches what JavaScript matches without the u flag', () => {
  const inClass = fc.constantFrom('\\w-.', '.-\\d', 'a-c', '\\_', '\\-', '\\]', '\\\\w', '\\:-\\@', '{', '\\s');
  const set = fc.tuple(fc.constantFrom('', '^'), fc.array(inClass, { minLength: 1, maxLength: 3 }));
  const piece = fc.oneof(
    set.map(([not, items]) => `[${not}${items.join('')}]`),
    fc.constantFrom('a', 'a{2}', 'a{1,}', '{', '}', ']', '\\_', '\\-', '\\.', '\\ ', '\\\\', '\\[', '\\d', '(a|\\:)'),
  );
  const letters = [...'abw1_-.,:;@ {}[]\\'];
  const texts = [...letters, ...letters.flatMap((first) => letters.map((second) => first + second))];
  fc.assert(
    fc.property(fc.array(piece, { minLength: 1, maxLength: 2 }), (pieces) => {
      const pattern = `^${pieces.join('')}$`;
      const [plain, unicode] = [new RegExp(pattern), new RegExp(unicodePattern(pattern), 'u')];
      expect(texts.filter((text) => unicode.test(text))).toEqual(texts.filter((text) => plain.test(text)));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
