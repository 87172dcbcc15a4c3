/** As in HTML. */
const MAX_SPAN = 1000;

const spanOf = (attribute: string | null): number =>
  Math.min(Math.max(Number.parseInt(attribute ?? '', 10) || 1, 1), MAX_SPAN);

/** Takes the cells of an HTML table in order, and writes them as Markdown, each under its own column. */
export class Table {
  readonly #rows: string[][] = [];
  #row = 0;
  #column = 0;

  /** Markdown has no merged cells, so one that spans rows is repeated in each. */
  addCell(content: string, colspan: string | null, rowspan: string | null): void {
    const text = content.trim().replaceAll('|', '\\|').replace(/\n+/g, '<br>');
    while (this.#rows[this.#row]?.[this.#column] !== undefined) this.#column++;
    const width = spanOf(colspan);
    for (let row = this.#row; row < this.#row + spanOf(rowspan); row++) {
      const cells = this.#rows[row] ?? [];
      for (let offset = 0; offset < width; offset++) cells[this.#column + offset] = offset === 0 ? text : '';
      this.#rows[row] = cells;
    }
  }

  endRow(): void {
    this.#row++;
    this.#column = 0;
  }

  /** The first row is the header, which Markdown cannot do without. */
  toString(): string {
    const [header, ...body] = this.#rows.slice(0, this.#row).filter(Boolean);
    if (header === undefined) return '';
    header.length = body.reduce((most, { length }) => Math.max(most, length), header.length);
    return [header, Array(header.length).fill('---'), ...body].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
  }
}
