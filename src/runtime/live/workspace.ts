import { type CheckedBindings, NO_BINDINGS } from '../../define/bindings.ts';
import type { Capability, Toolset } from '../../define/capability.ts';
import type { Catalog, Group } from '../../define/catalog.ts';
import type { Deps } from '../../define/context.ts';
import type { PricedRequest } from '../../model/prices.ts';
import type { Session } from '../../store/session.ts';
import type { TranscriptFact } from '../../thread/facts.ts';
import { recordIn } from '../../thread/step.ts';
import type { Thread, Transcript } from '../../thread/thread.ts';

export interface ComputedGroup extends Group {
  readonly toolset?: Toolset;
}

/** The tools and instructions of one Run. */
export interface Bound {
  readonly capabilities: readonly Capability[];
  readonly instructions: string;
  /** The tools that the agent's blueprint does not already have. */
  readonly groups: readonly ComputedGroup[];
  readonly catalog: Catalog;
  /** No Run has computed the rest of the tools. The Run that acts on an answer checks it again. */
  readonly isPartial?: boolean;
}

/** What a Run works on and with. It is filled in while the Run prepares. */
export class Workspace {
  bindings: CheckedBindings = NO_BINDINGS;
  /** A sub-agent shares the session of the Run above it, and has a transcript of its own. */
  session!: Session;
  transcript!: Transcript;
  bound!: Bound;
  /** Set if requests are priced. It gives `undefined` for a model with no known price. */
  priceOf: ((request: PricedRequest) => number | undefined) | undefined;
  /** `ctx.deps`, by the id of the capability or plugin that gets it. */
  deps: Map<string, Deps> | undefined;

  get isOpen(): boolean {
    return this.session !== undefined;
  }

  get thread(): Thread {
    return this.session.thread;
  }

  open(session: Session, transcript: Transcript = session.thread.root): void {
    this.session = session;
    this.transcript = transcript;
  }

  record(fact: TranscriptFact): void {
    recordIn(this.session, this.transcript, fact);
  }
}
