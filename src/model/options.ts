import type { JsonObject } from '../base/json.ts';
import type { ProviderOptions } from '../thread/messages.ts';

export interface HasOptions {
  readonly providerOptions?: ProviderOptions;
}

/** A copy of a request, message or tool with more options for one provider. */
export const withProviderOptions = <Holder extends HasOptions>(
  holder: Holder,
  provider: string,
  options: JsonObject,
): Holder => ({
  ...holder,
  providerOptions: { ...holder.providerOptions, [provider]: { ...holder.providerOptions?.[provider], ...options } },
});

/** Whether one of these options is set, under any provider's name. */
export const setsOption = ({ providerOptions }: HasOptions, ...names: string[]): boolean =>
  providerOptions !== undefined &&
  Object.values(providerOptions).some((options) => names.some((name) => options?.[name] !== undefined));
