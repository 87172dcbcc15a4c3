// The example as a module for `runchart run`, `resume`, `worker` and `paths`.
import type { Bindings } from 'runchart';
import { refundAgent } from './agent.ts';
import { customerOf, refundBindings } from './bindings.ts';
import { fakeServices } from './fake-services.ts';
import { scriptedModel } from './scripted-model.ts';

export { scenario } from './scenario.ts';

const services = fakeServices();

export default refundAgent({ model: scriptedModel(), services });

/** Rebuilt from the owner for every Run. The sample customer stands in for none, which a product should refuse. */
export const bindings = ({ owner }: { owner?: string | undefined }): Bindings =>
  refundBindings(services, customerOf(owner) ?? { tenant: 'outdoors', customer: 'customer-1' });
