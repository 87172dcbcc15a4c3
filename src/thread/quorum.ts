// Who may approve a call, and when enough of them have.
import type { AnswerRecord, ApprovalWait, Quorum } from './format.ts';

const admits = ({ approvers }: Quorum, by: string | undefined): boolean =>
  by !== undefined && (approvers?.includes(by) ?? true);

/** An approval with no name counts toward no quorum. Anyone may deny, unless every quorum names its approvers. */
export const mayAnswer = (
  quorums: readonly Quorum[],
  { type, by }: Pick<AnswerRecord, 'type'> & { by?: string | undefined },
): boolean =>
  quorums.length === 0 || quorums.some((quorum) => admits(quorum, by) || (type === 'deny' && !quorum.approvers));

export const areMet = (quorums: readonly Quorum[], votes: readonly Pick<AnswerRecord, 'by'>[]): boolean =>
  quorums.every((quorum) => new Set(votes.map(({ by }) => by).filter((by) => admits(quorum, by))).size >= quorum.needs);

/** The approvals of what will run. Those that came before an edit were for other arguments. */
export function votesOf({ votes = [], answer }: ApprovalWait): AnswerRecord[] {
  if (answer?.type !== 'approve') return [...votes];
  const { args, remember: _, ...last } = answer;
  return args ? [last] : [...votes, last];
}

/** What a person is told of a wait's quorums. */
export function describeQuorums({ quorums, votes = [] }: ApprovalWait) {
  if (quorums === undefined) return undefined;
  const approvers = [...new Set(quorums.flatMap((quorum) => quorum.approvers ?? []))];
  return {
    needs: Math.max(...quorums.map(({ needs }) => needs)),
    approvedBy: votes.flatMap(({ by }) => (by !== undefined && quorums.some((quorum) => admits(quorum, by)) ? by : [])),
    ...(approvers.length > 0 && { approvers }),
  };
}
