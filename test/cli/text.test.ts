import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { oneLine, printable, shellWord, visibleJson } from '../../cli/terminal/text.ts';

const unit = fc.oneof(
  fc.integer({ min: 0, max: 0xa0 }).map((code) => String.fromCharCode(code)),
  fc.constantFrom('\u202e', '\u2066', '\u200b', '\u2028', '\u{e0041}', '\ud800', '😀', 'é'),
);
const text = fc.string({ unit, size: 'medium' });

test('no text keeps a control character but line ends and tabs', () => {
  fc.assert(
    fc.property(text, (given) => {
      expect(printable(given).replace(/[\n\t]/g, '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
      expect(oneLine(given, 20)).not.toMatch(/\p{Cc}/u);
    }),
    { seed: 6 },
  );
  expect(printable('café\t👩‍🚀\r\n\u001b[0m')).toBe('café\t👩‍🚀\n\\u001b[0m');
});

test('JSON shows every character and keeps its value', () => {
  fc.assert(
    fc.property(text, (given) => {
      const shown = visibleJson({ given }, 2);
      expect(shown.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}\u2028]/u);
      expect(JSON.parse(printable(shown))).toEqual({ given: given.toWellFormed() });
    }),
    { seed: 6 },
  );
});

test.each(['plain.ts', "it's $(here) `now`; *", ''])('a shell reads the word %j back as it was', (word) => {
  expect(execFileSync('sh', ['-c', `printf '[%s]' ${shellWord(word)}`], { encoding: 'utf8' })).toBe(`[${word}]`);
});
