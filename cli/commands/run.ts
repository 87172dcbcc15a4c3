import { text } from 'node:stream/consumers';
import { RunchartError, type RunInput } from 'runchart';
import { type Conversation, type ConversationOptions, openConversation } from '../conversation.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { serveUntilInterrupted } from '../load/inspector.ts';
import { nextInterrupt } from '../terminal/interrupts.ts';
import { Keyboard } from '../terminal/keyboard.ts';
import { note } from '../terminal/print.ts';
import { watch } from './watch.ts';

/** Each line is a prompt. A person can go on after a Run that failed or was cancelled; a pipe stops there. */
async function chat({ name, keyboard, turn }: Conversation): Promise<ExitCode> {
  if (keyboard) note(`Chat with ${name}. Ctrl-C cancels a Run, and Ctrl-D leaves.`, 'dim');
  const lines = keyboard ?? new Keyboard();
  for (;;) {
    const signal = nextInterrupt();
    const prompt = await lines.next('> ', signal);
    if (prompt === undefined) return signal.aborted ? EXIT.cancelled : EXIT.ok;
    if (prompt.trim() === '') continue;
    const code = await turn(prompt);
    // The next prompt would close the calls that a suspended Run has left waiting.
    if (code === EXIT.suspended || (code !== EXIT.ok && !keyboard)) return code;
  }
}

async function once({ turn }: Conversation, input: RunInput, options: ConversationOptions): Promise<ExitCode> {
  const code = await turn(input);
  if (options.inspect && code !== EXIT.cancelled) await serveUntilInterrupted();
  return code;
}

export async function run(path: string, prompt: string | undefined, options: ConversationOptions): Promise<ExitCode> {
  // Before the Conversation takes the keyboard, in case the prompt is typed.
  const input = prompt === '-' ? await text(process.stdin) : prompt;
  const conversation = await openConversation(path, options);
  return input === undefined ? chat(conversation) : once(conversation, input, options);
}

export async function resume(path: string, options: ConversationOptions & { watch?: boolean }): Promise<ExitCode> {
  if (options.watch) return watch(path, options);
  if (options.thread === undefined) {
    throw new RunchartError('invalid_input', 'Name a Thread with --thread, or resume all that fall due with --watch.');
  }
  return once(await openConversation(path, options, { mustExist: true }), { answers: [] }, options);
}
