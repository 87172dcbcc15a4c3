/** The mutants that no test could catch, since the code does the same under them, each with the reason. */
export const EQUIVALENT: Record<string, string> = {
  "apply-call.ts applyToCall: drop record.phase === 'waiting'":
    'Only a waiting call has a wait, so the other side says the same. This side is there for the types.',
  'repeats.ts identityOf: drop ranWith': 'With no valid arguments the other side throws, which also gives no key.',
};
