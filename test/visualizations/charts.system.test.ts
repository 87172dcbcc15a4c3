import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { useBrowser } from './browser.ts';

const newPage = useBrowser();
const FILES = ['run.svg', 'run.outline.svg', 'tool-call.svg', 'tool-call.outline.svg'];

async function show(name: string) {
  const page = await newPage();
  await page.setContent(await readFile(new URL(`../../visualizations/charts/${name}`, import.meta.url), 'utf8'));
  return page;
}

test.each(FILES)('in %s, no text leaves its box, meets another or is crossed by a line', async (name) => {
  const page = await show(name);
  const { count, faults } = await page.evaluate(() => {
    const texts = [...document.querySelectorAll('text')].map((text) => ({ text, box: text.getBBox() }));
    const holds = (box: DOMRect, x: number, y: number) =>
      x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height;
    const lines = [...document.querySelectorAll<SVGPathElement>('.line')].map((line) => ({
      ids: (line.parentElement?.dataset.transitions ?? '').split('|'),
      points: Array.from({ length: line.getTotalLength() / 4 }, (_, index) => line.getPointAtLength(index * 4)),
    }));
    const faults = texts.flatMap(({ text, box }) => {
      const frame = text.parentElement?.querySelector('rect')?.getBBox() ?? new DOMRect();
      const middle = box.y + box.height / 2;
      const isCrossedBy = ({ ids, points }: (typeof lines)[number]) =>
        !ids.includes(text.dataset.transitions ?? '') && points.some(({ x, y }) => holds(box, x, y));
      const meets = ({ box: other }: (typeof texts)[number]) =>
        other !== box && Math.abs(other.y - box.y) < 12 && other.x < box.x + box.width && box.x < other.x + other.width;
      return [
        !(holds(frame, box.x, middle) && holds(frame, box.x + box.width, middle)) && 'leaves its box',
        texts.some(meets) && 'meets another',
        lines.some(isCrossedBy) && 'is crossed',
      ].flatMap((fault) => (fault ? `${text.textContent} ${fault}` : []));
    });
    return { count: texts.length, faults };
  });
  expect(count).toBeGreaterThan(10);
  expect(faults).toEqual([]);
});

function luminance(colour: string): number {
  const [red = 0, green = 0, blue = 0] = (colour.match(/\d+/g) ?? []).map(
    (part) => ((Number(part) / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
}

test.each(['light', 'dark'] as const)('in %s, all text has a contrast of at least 4.5', async (colorScheme) => {
  const page = await show('run.svg');
  await page.emulateMedia({ colorScheme });
  const [paper = 0, ...inks] = (
    await page.locator('.paper, text, tspan').evaluateAll((all) => all.map((each) => getComputedStyle(each).fill))
  ).map(luminance);
  expect(paper > 0.5).toBe(colorScheme === 'light');
  expect(Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink)))).toBeGreaterThan(4.5);
});
