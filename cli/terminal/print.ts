import { styleText } from 'node:util';
import { oneLine, printable, visibleJson } from './text.ts';

export type Style = 'bold' | 'dim' | 'cyan' | 'green' | 'red' | 'yellow';

/** Whether the cursor is in the middle of a line of streamed text, and on which stream. */
let unfinished: NodeJS.WriteStream | undefined;

export function finishLine(): void {
  unfinished?.write('\n');
  unfinished = undefined;
}

/** Everything that the commands show passes through here, and so through `printable`. */
function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  const safe = printable(text);
  if (safe === '') return;
  stream.write(style ? styleText(style, safe, { stream }) : safe);
  unfinished = safe.endsWith('\n') ? undefined : stream;
}

export function printLine(stream: NodeJS.WriteStream, text = '', style?: Style): void {
  finishLine();
  write(stream, text, style);
  write(stream, '\n');
}

/** A piece of a streamed answer. */
export const printDelta = (text: string): void => write(process.stdout, text);

/** A command's result, on standard output. */
export const print = (text?: string, style?: Style): void => printLine(process.stdout, text, style);

/** What a person may want to know beside the result, on standard error. */
export const note = (text?: string, style?: Style): void => printLine(process.stderr, text, style);

export const printJson = (value: unknown): void => print(visibleJson(value));

export const printError = (message: string): void => note(`error: ${oneLine(message, 2000)}`, 'red');
