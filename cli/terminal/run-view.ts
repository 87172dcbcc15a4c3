import type { CallResult, RunEvent, RunResult, StepView } from 'runchart';
import { textOf } from '../../src/thread/messages.ts';
import { labelOf } from '../../src/thread/view.ts';
import { finishLine, print, printDelta, printLine, type Style } from './print.ts';
import { describeWait } from './questions.ts';
import { oneLine, visibleJson } from './text.ts';

interface ViewOptions {
  /** Standard output is left to the caller. */
  readonly json?: boolean | undefined;
  readonly states?: boolean | undefined;
  /** Where calls and states are shown. Default: standard error. */
  readonly stream?: NodeJS.WriteStream;
}

const ENDS: Record<CallResult['outcome'], readonly [mark: string, style: Style]> = {
  ok: ['✓', 'green'],
  failed: ['✗', 'red'],
  denied: ['✗', 'red'],
  cancelled: ['✗', 'yellow'],
  unknown: ['?', 'yellow'],
};

const PREVIEW_LENGTH = 200;

const preview = (value: unknown): string =>
  oneLine(typeof value === 'string' ? value : visibleJson(value), PREVIEW_LENGTH);

/**
 * Shows a Run as it happens. Text streams only to a terminal: a file or a pipe cannot take back the half reply of a
 * request that is retried, so it gets the output alone, at the end.
 */
export class RunView {
  readonly #options: ViewOptions;
  readonly #streams: boolean;
  readonly #tools = new Map<string, string>();
  /** The steps whose wait has been shown. A body that runs again comes to the same waits. */
  readonly #waits = new Set<string>();
  #streamed = '';

  constructor(options: ViewOptions) {
    this.#options = options;
    this.#streams = !options.json && Boolean(process.stdout.isTTY);
  }

  #line(depth: number, text: string, style?: Style): void {
    printLine(this.#options.stream ?? process.stderr, `${'  '.repeat(depth)}${oneLine(text)}`, style);
  }

  show(event: RunEvent<unknown>, depth = 0): void {
    const line = (text: string, style?: Style): void => this.#line(depth, text, style);
    const streams = this.#streams && depth === 0;
    switch (event.type) {
      case 'state':
        if (this.#options.states && event.callId === undefined) line(`· ${event.state}`, 'dim');
        break;
      case 'request':
        if (streams) this.#streamed = '';
        break;
      case 'text-delta':
        if (!streams) break;
        if (this.#streamed === '') finishLine();
        this.#streamed += event.text;
        printDelta(event.text);
        break;
      case 'reply':
        if (!streams && event.content.some(({ type }) => type === 'tool-call')) {
          const text = textOf(event.content);
          if (text.trim()) line(text, 'dim');
        }
        break;
      case 'retry':
        line(`↻ ${event.error.message} (trying again${streams && this.#streamed ? ', from the start' : ''})`, 'yellow');
        break;
      case 'call-start':
        this.#tools.set(event.id, event.tool);
        line(`→ ${event.tool} ${preview(event.args)}`, 'cyan');
        break;
      case 'call-progress': {
        const { message, done, total } = event.progress;
        const count = done === undefined ? '' : `${done}${total === undefined ? '' : `/${total}`}`;
        line(`… ${this.#tools.get(event.id)} ${count} ${preview(message ?? '')}`, 'dim');
        break;
      }
      case 'call-step':
        this.#step(event.step, depth + 1);
        break;
      case 'call-retry':
        line(`↻ ${this.#tools.get(event.id)}: ${preview(event.error.message)} (trying again)`, 'yellow');
        break;
      case 'call-end': {
        const { id, tool, outcome, value, error, answers } = event.call;
        const [mark, style] = ENDS[outcome];
        const approvers = new Set(answers?.flatMap(({ type, by }) => (type === 'approve' && by) || []));
        const result = outcome === 'ok' ? preview(value ?? '') : `${outcome}: ${preview(error?.message ?? '')}`;
        line(
          `${mark} ${tool} ${result}${approvers.size > 0 ? ` (approved by ${[...approvers].join(', ')})` : ''}`,
          style,
        );
        this.#tools.delete(id);
        break;
      }
      case 'output-rejected':
        line(`↻ The output was not valid: ${preview(event.message)}`, 'yellow');
        break;
      case 'warning':
        line(`warning: ${event.message}`, 'yellow');
        break;
      case 'subagent':
        this.show(event.event, depth + 1);
        break;
      case 'finish':
        if (depth === 0) this.#finish(event.result);
        break;
    }
  }

  #step(step: StepView, depth: number): void {
    const { id, status, pending } = step;
    if (pending) {
      // An approval's reason comes with its question.
      const what = pending.kind === 'approval' ? `waits for approval at '${step.name}'.` : describeWait(pending);
      if (!this.#waits.has(id)) this.#line(depth, `… ${what}`, 'dim');
      this.#waits.add(id);
    } else if (status in ENDS) {
      const [mark, style] = ENDS[status as CallResult['outcome']];
      this.#line(depth, `${mark} ${labelOf(step)}${status === 'ok' ? '' : ` ${status}`}`, style);
      this.#waits.delete(id);
    }
  }

  #finish({ status, output }: RunResult<unknown>): void {
    finishLine();
    if (this.#options.json || status !== 'completed' || output === this.#streamed) return;
    print(typeof output === 'string' ? output.replace(/\n$/, '') : visibleJson(output, 2));
  }
}
