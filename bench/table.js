export const figure = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const times = (ratio) => `${ratio.toFixed(2)}×`;

export const verdict = (met) => (met ? 'met' : '**missed**');

/** Prints a Markdown table whose columns also line up in a terminal. */
export function printTable(head, rows) {
  const widths = head.map((title, column) => Math.max(3, title.length, ...rows.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  console.log(`${[head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n')}\n`);
}
