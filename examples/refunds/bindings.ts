import type { Bindings } from 'runchart';
import { refundPolicy } from './policy.ts';
import type { Customer, Services } from './services.ts';

/** A Thread belongs to one customer of one tenant, and is refused to any other. */
export const ownerOf = ({ tenant, customer }: Customer): string => [tenant, customer].map(encodeURIComponent).join('/');

export function customerOf(owner: string | undefined): Customer | undefined {
  const [tenant, customer] = owner?.split('/').map(decodeURIComponent) ?? [];
  return tenant && customer ? { tenant, customer } : undefined;
}

/** What a Run gets afresh, on the first prompt and on every resume. None of it is saved. */
export const refundBindings = (services: Services, identity: Customer): Bindings => ({
  identity,
  policy: refundPolicy(services),
  async credentials(audience) {
    const issued = await services.issueToken(identity.tenant, audience);
    return { value: issued.token, release: () => issued.revoke() };
  },
});
