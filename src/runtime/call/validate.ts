import { isForModel } from '../../base/errors.ts';
import { asJson, copyPlain, type JsonObject } from '../../base/json.ts';
import type { Tool } from '../../define/tool.ts';
import { describeIssues, type Validation } from '../../define/validation.ts';
import { argsAt, recordAt } from '../../thread/thread.ts';
import type { LiveCall, Trouble } from '../live/live.ts';
import { notRun } from './wording.ts';

/** What arguments validate to, and its JSON; `undefined` if they do not. */
export async function validated(
  tool: Tool,
  args: JsonObject,
): Promise<{ value: unknown; json: JsonObject } | undefined> {
  try {
    const result = await tool.validate(copyPlain(args, false));
    return result.issues ? undefined : { value: result.value, json: asJson(result.value) as JsonObject };
  } catch {
    return undefined;
  }
}

export function validate(call: LiveCall): void {
  const scope = call.link.beginScope();
  const { entry } = call;
  const record = recordAt(call);
  const invalid = (code: Trouble['code'], why: string, thrown?: unknown): void => {
    call.trouble = { code, text: notRun(why), thrown };
    scope.report({ type: 'invalid' });
  };
  const judge = (result: Validation): void => {
    if (result.issues) invalid('invalid_arguments', `its arguments are invalid: ${describeIssues(result.issues)}`);
    else {
      call.args = result.value;
      scope.report({ type: 'valid' });
    }
  };
  // A copy, because a validator may change its input.
  const args = copyPlain(argsAt(call), false);

  if (record.phase === 'active' && record.problem) invalid(record.problem.code, record.problem.message);
  else if (record.approvalId !== undefined) judge({ value: args });
  else if (entry === undefined) invalid('unknown_tool', `the tool '${record.tool}' is no longer there`);
  else {
    scope.run(
      () => entry.tool.validate(args),
      judge,
      (thrown) =>
        invalid(
          'invalid_arguments',
          isForModel(thrown) ? thrown.message : 'its arguments could not be validated',
          thrown,
        ),
    );
  }
}
