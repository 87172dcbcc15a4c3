// Checks, in the type checker, the arguments that a program writes for a tool: an approver's edit, or a scripted call.
import type { Signature } from './signature.ts';

/** A literal that is inferred as a constant is read-only all the way down. */
export type Frozen<Value> = unknown extends Value ? Value : { readonly [Key in keyof Value]: Frozen<Value[Key]> };

/** Not the optional ones, which a spread or a list of literals adds. */
type GivenKeys<Args> = { [Key in keyof Args]-?: Args extends Record<Key, unknown> ? Key : never }[keyof Args];

/** True for each pair in which the tool has all of these arguments. */
type HasKeys<Args, Written> = Written extends unknown
  ? Args extends unknown
    ? unknown extends Written
      ? true
      : [GivenKeys<Args>] extends [keyof Written]
        ? true
        : never
    : never
  : never;

type IsOne<Name, All = Name> = string extends Name
  ? false
  : Name extends unknown
    ? [All] extends [Name]
      ? true
      : false
    : never;

type NamedBy<Name, Tools extends Signature> = string extends Name ? Tools : Extract<Tools, { readonly tool: Name }>;

/**
 * A call that names one tool is held to that tool's types. Where the name is only a `string`, as in a literal that was
 * made outside the call that takes it, its values have been widened too, so only its keys are checked.
 */
type Fits<Name, Args, Tools extends Signature, Own extends Signature = NamedBy<Name, Tools>> = [Own] extends [never]
  ? string extends Tools['tool']
    ? true
    : false
  : unknown extends Args
    ? true
    : [Args] extends [object]
      ? string extends keyof Args
        ? true
        : [HasKeys<Args, Own['written']>] extends [never]
          ? false
          : IsOne<Name> extends true
            ? [Args] extends [Frozen<Own['written']>]
              ? true
              : false
            : true
      : true;

/** Those of these calls whose arguments their tool would not take. A call marked `invalid` is meant to be one. */
export type Misfits<Call, Tools extends Signature> = Call extends { readonly invalid: true }
  ? never
  : Call extends { readonly tool: infer Name; readonly args?: infer Args }
    ? Fits<Name, Exclude<Args, undefined>, Tools> extends true
      ? never
      : Call
    : never;
