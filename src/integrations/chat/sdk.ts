// The AI SDK's client, described by its shape, so that a page may bring any release of it.
import type { Message } from './protocol.ts';

export interface Sending {
  readonly messages: readonly Message[];
  readonly trigger: string;
  readonly messageId: string | undefined;
  readonly headers?: RequestInit['headers'];
  readonly body?: object;
}

/** What to give the constructor of the AI SDK's `Chat`. */
export interface ChatInit {
  readonly id: string;
  readonly transport: {
    readonly resumeStreamIsReplay: true;
    sendMessages(sending: Sending): Promise<ReadableStream<never>>;
    reconnectToStream(): Promise<ReadableStream<never> | null>;
  };
  sendAutomaticallyWhen(): false;
}

export interface Decision {
  readonly id: string;
  readonly approved: boolean;
  readonly reason?: string;
}

/** As much of the AI SDK's `Chat` as is used. It is the same for React, Vue and Svelte, in versions 6 and 7. */
export interface SdkChat {
  messages: Message[];
  readonly status: string;
  stop: () => Promise<void>;
  sendMessage(message: never, options?: never): Promise<void>;
  resumeStream(): Promise<void>;
  addToolApprovalResponse(decision: Decision): unknown;
}
