import { generateText, isStepCount, streamText, tool } from 'ai';
import { specModel } from '../spec-model.js';

export function settingsFor(script, schemaOf = (schema) => schema) {
  const entryOf = ({ name, description, input, execute }) => [
    name,
    tool({ description, inputSchema: schemaOf(input), execute }),
  ];
  return {
    model: specModel(script),
    instructions: script.instructions,
    tools: Object.fromEntries(script.tools.map(entryOf)),
    stopWhen: isStepCount(script.maxRequests),
    telemetry: { isEnabled: false },
    ...(script.approval && { toolApproval: { increment: 'user-approval' } }),
  };
}

export function setUp(script, schemaOf) {
  const settings = settingsFor(script, schemaOf);
  const { prompt } = script;

  async function stream() {
    let text = '';
    for await (const delta of streamText({ ...settings, prompt }).textStream) text = script.append(text, delta);
    return text;
  }

  async function approve() {
    const asked = [{ role: 'user', content: prompt }];
    const paused = await generateText({ ...settings, messages: asked });
    const content = paused.content
      .filter(({ type }) => type === 'tool-approval-request')
      .map(({ approvalId }) => ({ type: 'tool-approval-response', approvalId, approved: true }));
    script.counts.pauses += content.length;
    const saved = JSON.parse(JSON.stringify([...asked, ...paused.responseMessages]));
    return (await generateText({ ...settings, messages: [...saved, { role: 'tool', content }] })).text;
  }

  if (script.approval) return approve;
  return script.stream ? stream : async () => (await generateText({ ...settings, prompt })).text;
}
