import { messageOf } from '../base/errors.ts';
import { sentHistory } from '../thread/compacted.ts';
import type { TranscriptState, Withheld } from '../thread/format.ts';
import type { FilePart, Message } from '../thread/messages.ts';
import { refusedDeclaration, refusedFile, refusedItem, refusedReasoning, refusedUrl } from './failure.ts';
import type { Model } from './spec.ts';
import { filesIn, isReasoning, nameOf, refersToItem, sendableAt } from './withheld.ts';

/** What to leave out of later requests, because a provider has refused it. */
export interface Mend {
  readonly withheld: readonly Withheld[];
  /** Whether the request is sent again at once, with `message` as a warning. If not, the Run fails with it. */
  readonly goesOn: boolean;
  readonly message: string;
}

interface SentFile {
  readonly part: FilePart;
  readonly message: number;
  readonly file: number;
}

/** The files that the refusal names by their URL, else by their type. */
function namedIn(said: string, files: readonly SentFile[]): SentFile[] {
  const words = new Set(said.split(/[\s'"`<>]+/).flatMap((word) => [word, word.replace(/[.,:;)]+$/, '')]));
  const byUrl = files.filter(({ part }) => part.url !== undefined && words.has(part.url));
  return byUrl.length > 0 ? byUrl : files.filter(({ part }) => words.has(part.mediaType));
}

/**
 * A provider does not declare which files it takes, and one that it refuses would fail every later request. A new file
 * is what the person is asking about, so the Run fails. Without an earlier one, it goes on.
 */
function mendFiles(refusal: unknown, transcript: TranscriptState, sent: Message[], model: Model): Mend | undefined {
  const blame = refusedFile(refusal);
  if (blame === 'no') return undefined;
  const said = messageOf(refusal);
  const inRequest = new Set(
    sentHistory(transcript, (index) => sent[index] as Message).flatMap(({ content }) => filesIn(content)),
  );
  const files = transcript.messages.flatMap(({ content }, message) =>
    filesIn(content).flatMap((part, file) =>
      inRequest.has(part) && filesIn(sent[message]?.content ?? []).includes(part) ? [{ part, message, file }] : [],
    ),
  );
  const lastReply = sent.findLastIndex(({ role }) => role === 'assistant');
  const isUrl = refusedUrl(refusal);
  const named = namedIn(said, files);
  const byUrl = isUrl ? files.filter(({ part }) => part.url !== undefined) : [];
  const suspects = [named, byUrl].find((list) => list.length > 0) ?? files;
  const earlier = suspects.filter(({ message }) => message <= lastReply);
  const fresh = suspects.filter(({ message }) => message > lastReply);
  const entry = ({ message, file }: SentFile) => ({ what: 'files', message, file, model: nameOf(model) }) as const;

  const mayBeEarlier =
    blame === 'yes' && !refusedDeclaration(refusal) && (fresh.length === 0 || (isUrl && suspects !== files));
  if (mayBeEarlier && earlier.length > 0) {
    // The oldest expire first, and halving finds how many in a few requests.
    const refused = named.length > 0 ? earlier : earlier.slice(0, Math.ceil(earlier.length / 2));
    const message = `The model '${model.modelId}' refused a file from earlier in the Thread, and is sent a note in place of ${refused.length} of them. The Thread keeps them. The provider said: ${said}`;
    return { withheld: refused.map(entry), goesOn: true, message };
  }
  if (fresh.length === 0) return undefined;
  const withheld = fresh.map((each) => ({ ...entry(each), ...(blame !== 'yes' && { ifPromptAt: sent.length }) }));
  const message = `The model '${model.modelId}' refused a request with new files. The Thread keeps them, and after a new prompt this model is sent a note in their place. The provider said: ${said}`;
  return { withheld, goesOn: false, message };
}

/** Each mend withholds something that the refused request held, so that mending comes to an end. */
export function mendFor(refusal: unknown, transcript: TranscriptState, model: Model): Mend | undefined {
  const sent = transcript.messages.map((_, index) => sendableAt(transcript, index, model));
  const upTo = (what: 'items' | 'reasoning', holds: typeof refersToItem, remedy: string): Mend | undefined => {
    const last = sent.findLastIndex(({ role, content }) => content.some((part) => holds(part, role)));
    if (last < (transcript.compaction?.from ?? 0)) return undefined;
    const message = `The model '${model.modelId}' ${remedy}. The Thread keeps everything. The provider said: ${messageOf(refusal)}`;
    return { withheld: [{ what, message: last, model: nameOf(model) }], goesOn: true, message };
  };
  if (refusedItem(refusal))
    return upTo(
      'items',
      refersToItem,
      'no longer has its earlier replies, so they are sent whole, without their reasoning',
    );
  if (refusedReasoning(refusal))
    return upTo('reasoning', isReasoning, 'refused earlier reasoning, so that is left out');
  return mendFiles(refusal, transcript, sent, model);
}
