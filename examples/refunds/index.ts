// The example as a module for `runchart run`, `resume`, `worker` and `paths`.
import type { Bindings } from 'runchart';
import { refundAgent } from './agent.ts';
import { customerOf, refundBindings } from './bindings.ts';
import { fakeServices } from './fake-services.ts';
import { scriptedModel } from './scripted-model.ts';

export { scenario } from './scenario.ts';

const services = fakeServices();

export default refundAgent({ model: scriptedModel(), services });

/** Whoever resumes a Thread rebuilds its bindings from its owner. */
export const bindings = ({ owner }: { owner?: string | undefined }): Bindings =>
  refundBindings(services, customerOf(owner) ?? { tenant: 'outdoors', customer: 'customer-1' });
