// What the inspector's page and the command line both put before a person. It runs in a browser too.
import type { Question } from '../src/define/ask-user.ts';
import type { Pending } from '../src/thread/view.ts';

export const ANSWERED = { approve: 'Approved', deny: 'Denied', resolve: 'Resolved', reject: 'Rejected' };

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Written as JSON would write it, so that JSON text stays valid and keeps its value. */
export const escaped = (found: string): string =>
  found
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

const INVISIBLE = /(?![\n\r\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Spells out every character that hides or reorders text, so that what a person approves is what they read. */
export const visible = (text: string): string => text.replace(INVISIBLE, escaped);

/** The joiners, direction marks and emoji selector, without which Persian, Hindi or ❤️ are not written. */
const SPELLING = new Set('\u200c\u200d\u200e\u200f\ufe0f');

/** Like `visible`, for text that is only read. */
export const legible = (text: string): string =>
  text.replace(INVISIBLE, (found) => (SPELLING.has(found) ? found : escaped(found)));

/** What `askUser` asks. Any client tool may have its name, so the shape decides. */
export function questionOf({ kind, tool, args }: Pending): Question | undefined {
  const { question, choices = [] } = args;
  const fits =
    typeof question === 'string' && Array.isArray(choices) && choices.every((each) => typeof each === 'string');
  return kind === 'client' && tool === 'ask_user' && fits ? (args as unknown as Question) : undefined;
}
