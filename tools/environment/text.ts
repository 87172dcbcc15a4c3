// What counts as text and as a line, so that reading, searching and editing agree on line numbers.

export const LINE_END = /\r\n|\r|\n/;

export const withLineFeeds = (text: string): string => (text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text);

/** Git's test: a NUL near the start. UTF-16 text has them too. */
export const isBinary = (start: Uint8Array): boolean => start.subarray(0, 8000).includes(0);
