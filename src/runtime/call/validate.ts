import { settle } from '../../base/awaitable.ts';
import { isForModel } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import { describeIssues, type Validation } from '../../define/schema.ts';
import { notRun } from '../../thread/step.ts';
import type { LiveCall, Trouble } from './live-call.ts';

export function validate(call: LiveCall): void {
  const { record, entry } = call;
  if (call.isRestored) {
    call.isRestored = false;
    call.report({ type: 'restored' });
    return;
  }
  const invalid = (code: Trouble['code'], why: string, thrown?: unknown): void =>
    call.report({ type: 'invalid' }, { code, text: notRun(why), thrown });
  // A copy, because a validator may change its input.
  const args = copyPlain(call.transcript.argsOf(record), false);

  const validated = (result: Validation): void => {
    if (result.issues) invalid('invalid_arguments', `its arguments are invalid: ${describeIssues(result.issues)}`);
    else {
      call.args = result.value;
      call.report({ type: 'valid' });
    }
  };

  if (record.problem) invalid(record.problem.code, record.problem.message);
  else if (record.approvalId !== undefined) validated({ value: args });
  else if (entry === undefined) invalid('unknown_tool', `the tool '${record.tool}' is no longer there`);
  else {
    settle(
      () => entry.tool.validate(args),
      validated,
      (thrown) =>
        invalid(
          'invalid_arguments',
          isForModel(thrown) ? thrown.message : 'its arguments could not be validated',
          thrown,
        ),
    );
  }
}
