import { createAnthropic } from '@ai-sdk/anthropic';

export const modelAt = (url) => createAnthropic({ baseURL: `${url}/v1`, apiKey: 'test' })('claude-sonnet-4-5');
