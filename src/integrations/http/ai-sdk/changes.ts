// Every open page asks this every second, so the answer "nothing" costs one glance at the store and opens no Thread.
import { hash } from 'node:crypto';
import { inStore } from '../../../store/layout.ts';
import { dueAtOf } from '../../../thread/due.ts';
import type { Changes } from '../../chat/protocol.ts';
import { type Chat, canGoOn } from '../chat.ts';
import { messagesOf } from './messages.ts';

const stampOf = (version: string | undefined, hasMail: boolean): string =>
  hash('sha256', `${version} ${hasMail}`, 'base64url').slice(0, 16);

/** A version is a stamp of what the store has, and the time when a timer or a deadline will outdate it with no write. */
export async function changesSince(chat: Chat, since: string): Promise<Changes | undefined> {
  const [stamp, until] = since.split('.');
  const { threadId, endpoint } = chat;
  const [glance] = await inStore(`read Thread '${threadId}'`, () => endpoint.store.backend.glance([threadId]));
  if (stamp === stampOf(glance?.version, glance?.hasMail ?? false) && Date.now() < Number(until)) return undefined;

  const stored = await chat.read();
  const { status, turns = [], row, mail = [] } = stored ?? {};
  const goesOn = stored !== undefined && (status === 'running' || canGoOn(stored));
  const dueAt = stored?.status === 'suspended' && !goesOn ? dueAtOf(stored.thread, stored.status) : Infinity;
  const version = `${stampOf(row?.version, mail.length > 0)}.${dueAt}`;
  return { version, status, goesOn, messages: await messagesOf(turns, chat) };
}
