/** Who an answer is recorded as coming from. */
export const answererOf = ({ by }: { readonly by?: string }): string | undefined =>
  by ?? (process.env.USER || process.env.USERNAME || undefined);
