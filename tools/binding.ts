import { type Deps, type RunContext, RunchartError } from 'runchart';

/** Returns a function that gets a binding which a capability cannot do without, or refuses the Run. */
export const bindingOf =
  <Name extends 'web' | 'documentConverter' | 'environment'>(name: Name, user: string, example: string) =>
  ({ deps }: RunContext): NonNullable<Deps[Name]> => {
    const binding = deps[name];
    if (binding) return binding;
    throw new RunchartError('invalid_bindings', `${user} needs bindings.${name}, for example ${example}.`);
  };
