import type * as Api from '@opentelemetry/api';
import type { RunchartError } from '../../base/errors.ts';
import type { RunEvent } from '../../define/events.ts';
import type { Work } from '../../define/plugin.ts';
import type { UserPart } from '../../thread/messages.ts';
import { labelOf } from '../../thread/view.ts';
import { callResult, finishReason, inputMessages, outputMessages, providerName, tokens } from './conventions.ts';

export interface Tracing {
  readonly api: typeof Api;
  readonly tracer: Api.Tracer;
  readonly captureContent: boolean;
}

type EventOf<Type extends RunEvent['type']> = Extract<RunEvent, { type: Type }>;

/** The Runs that have spans now. A sub-agent gets its spans from the Run above, even if it has the plugin too. */
const traced = new Map<string, RunSpans>();

export const isTraced = (runId: string): boolean => traced.has(runId);

/** The spans of one Run: its own, its request's, its calls', and below those their steps' and sub-agents'. */
export class RunSpans {
  readonly #tracing: Tracing;
  readonly #runId: string;
  readonly #threadId: string;
  readonly #span: Api.Span;
  readonly #context: Api.Context;
  readonly #calls = new Map<string, Api.Span>();
  readonly #steps = new Map<string, { readonly callId: string; readonly span: Api.Span }>();
  /** By the id of the call that started them. */
  readonly #subagents = new Map<string, RunSpans>();
  readonly #prompts: (readonly UserPart[])[] = [];
  #request: Api.Span | undefined;
  #lastReply: EventOf<'reply'> | undefined;

  constructor(tracing: Tracing, parent: Api.Context, { runId, threadId, agent }: Omit<EventOf<'start'>, 'type'>) {
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agent,
      'gen_ai.conversation.id': threadId,
      'runchart.run.id': runId,
    };
    this.#tracing = tracing;
    this.#runId = runId;
    this.#threadId = threadId;
    this.#span = tracing.tracer.startSpan(`invoke_agent ${agent}`, { attributes }, parent);
    this.#context = tracing.api.trace.setSpan(parent, this.#span);
    traced.set(runId, this);
  }

  take(event: RunEvent): unknown {
    switch (event.type) {
      case 'prompt':
        return this.#tracing.captureContent && this.#prompts.push(event.content);
      case 'request':
        return this.#startRequest(event);
      case 'reply':
        return this.#replied(event);
      case 'retry':
        return this.#retried(event);
      case 'call-start':
        return this.#startCall(event);
      case 'call-checked': {
        const { decision, by } = event.verdict;
        return this.#calls
          .get(event.id)
          ?.setAttributes({ 'runchart.call.decision': decision, 'runchart.call.decided_by': by });
      }
      case 'call-waiting': {
        const { id, callId = id, kind } = event.pending;
        const attributes = { 'runchart.call.waits_for': kind, 'runchart.pending.id': id };
        return this.#calls.get(callId)?.addEvent('runchart.call.waiting', attributes);
      }
      case 'call-executing':
        return this.#calls.get(event.id)?.setAttribute('runchart.call.attempts', event.attempt);
      case 'call-step':
        return this.#step(event);
      case 'call-retry':
        return this.#spanOf(event.id)?.addEvent('runchart.call.retry', { 'error.type': event.error.code });
      case 'call-end':
        return this.#endCall(event);
      // On the Run's span, because that of its call may not have begun, or may have ended as unknown.
      case 'answer': {
        const { id, type } = event.answer;
        return this.#span.addEvent('runchart.answer', { 'runchart.answer.id': id, 'runchart.answer.type': type });
      }
      case 'subagent':
        return this.#subagent(event);
      case 'finish':
        return this.#finish(event);
      default:
        return undefined;
    }
  }

  /** Makes the span of a request or a call the active one, so that a provider's or a tool's own spans nest in it. */
  around(work: Work, proceed: () => void): void {
    const spans = traced.get(work.runId);
    // A request that a hook sends quietly has no span.
    const span =
      spans && (work.type === 'call' ? spans.#spanOf(work.stepId ?? work.id) : (spans.#request ?? spans.#span));
    const { context, trace } = this.#tracing.api;
    if (span) context.with(trace.setSpan(spans.#context, span), proceed);
    else proceed();
  }

  /** Ends whatever is still open: calls that wait for a later Run, and sub-agents that were cut short. */
  end(): void {
    if (!traced.delete(this.#runId)) return;
    this.#endRequest();
    for (const subagent of this.#subagents.values()) subagent.end();
    for (const id of this.#steps.keys()) this.#endStep(id, 'open');
    for (const span of this.#calls.values()) span.setAttribute('runchart.call.outcome', 'open').end();
    this.#calls.clear();
    if (this.#prompts.length > 0) this.#span.setAttributes(inputMessages(this.#prompts));
    this.#span.end();
  }

  /** An error's text may quote a prompt, arguments or a secret, so without `captureContent` there is only its code. */
  #fail(span: Api.Span, { code, message }: RunchartError): void {
    const { api, captureContent } = this.#tracing;
    span.setAttribute('error.type', code);
    span.setStatus({ code: api.SpanStatusCode.ERROR, ...(captureContent && { message }) });
  }

  #startRequest({ model, provider, step, attempt }: EventOf<'request'>): void {
    const { api, tracer } = this.#tracing;
    const about = { 'gen_ai.provider.name': providerName(provider), 'gen_ai.request.model': model };
    const attributes = {
      ...about,
      'gen_ai.operation.name': 'chat',
      'gen_ai.conversation.id': this.#threadId,
      'runchart.step': step,
      'runchart.request.attempt': attempt,
    };
    this.#span.setAttributes(about);
    this.#request = tracer.startSpan(`chat ${model}`, { kind: api.SpanKind.CLIENT, attributes }, this.#context);
  }

  #replied(reply: EventOf<'reply'>): void {
    const reasons = [finishReason(reply.finishReason)];
    this.#request?.setAttributes({ ...tokens(reply.usage), 'gen_ai.response.finish_reasons': reasons });
    if (this.#tracing.captureContent) this.#request?.setAttributes(outputMessages(reply.content, reply.finishReason));
    this.#lastReply = reply;
    this.#endRequest();
  }

  /** A provider's failure has a cause. Without one, a hook has put another reply in the place of this, which is no fault. */
  #retried({ error, delayMs }: EventOf<'retry'>): void {
    const isReplaced = delayMs === 0 && error.cause === undefined;
    if (isReplaced) this.#request?.setAttribute('runchart.request.replaced', true);
    this.#endRequest(isReplaced ? undefined : error);
  }

  #endRequest(error?: RunchartError): void {
    if (this.#request && error) this.#fail(this.#request, error);
    this.#request?.end();
    this.#request = undefined;
  }

  #startCall({ id, tool, toolId, toolCallId, args }: EventOf<'call-start'>): void {
    const { tracer, captureContent } = this.#tracing;
    const attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': toolCallId,
      'runchart.call.id': id,
      'runchart.tool.id': toolId,
      ...(captureContent && { 'gen_ai.tool.call.arguments': JSON.stringify(args) }),
    };
    // A call that is closed without its actor is announced again.
    if (!this.#calls.has(id))
      this.#calls.set(id, tracer.startSpan(`execute_tool ${tool}`, { attributes }, this.#context));
  }

  #spanOf(id: string): Api.Span | undefined {
    return this.#calls.get(id) ?? this.#steps.get(id)?.span;
  }

  /** A step that is tried again, or whose body comes to the same wait again, keeps its span. */
  #step({ id: callId, step }: EventOf<'call-step'>): void {
    const { id, name, kind, status, tries } = step;
    const { api, tracer } = this.#tracing;
    let span = this.#steps.get(id)?.span;
    if (span === undefined) {
      const parent = api.trace.setSpan(this.#context, this.#calls.get(callId) ?? this.#span);
      const attributes = { 'runchart.step.id': id, 'runchart.step.name': name, 'runchart.step.kind': kind };
      span = tracer.startSpan(`step ${labelOf(step)}`, { attributes }, parent);
      this.#steps.set(id, { callId, span });
    }
    if (tries > 0) span.setAttribute('runchart.step.attempts', tries);
    if (status === 'failed' || status === 'unknown')
      span.setAttribute('error.type', status).setStatus({ code: api.SpanStatusCode.ERROR });
    if (!['queued', 'started', 'waiting', 'answered'].includes(status)) this.#endStep(id, status);
  }

  #endStep(id: string, outcome: string): void {
    this.#steps.get(id)?.span.setAttribute('runchart.step.outcome', outcome).end();
    this.#steps.delete(id);
  }

  #endCall({ call: { id, outcome, error }, output }: EventOf<'call-end'>): void {
    const span = this.#calls.get(id);
    if (span === undefined) return;
    this.#subagents.get(id)?.end();
    this.#subagents.delete(id);
    for (const [stepId, { callId }] of this.#steps) if (callId === id) this.#endStep(stepId, 'open');
    this.#calls.delete(id);
    span.setAttribute('runchart.call.outcome', outcome);
    // A denial or a cancel is someone's decision, and no fault.
    if (error && (outcome === 'failed' || outcome === 'unknown')) this.#fail(span, error);
    if (outcome === 'ok' && this.#tracing.captureContent) span.setAttributes(callResult(output));
    span.end();
  }

  #subagent({ callId, event }: EventOf<'subagent'>): void {
    const span = this.#calls.get(callId);
    if (event.type !== 'start') this.#subagents.get(callId)?.take(event);
    else if (span) {
      const parent = this.#tracing.api.trace.setSpan(this.#context, span);
      this.#subagents.get(callId)?.end();
      this.#subagents.set(callId, new RunSpans(this.#tracing, parent, event));
    }
  }

  #finish({ result: { status, error, usage } }: EventOf<'finish'>): void {
    const reply = status === 'completed' && this.#tracing.captureContent && this.#lastReply;
    this.#span.setAttributes({ ...tokens(usage), 'runchart.run.status': status });
    if (reply) this.#span.setAttributes(outputMessages(reply.content, reply.finishReason));
    if (status === 'failed') {
      this.#endRequest(error);
      this.#fail(this.#span, error);
    }
    this.end();
  }
}
