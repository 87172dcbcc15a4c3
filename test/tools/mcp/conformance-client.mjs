// The client that the conformance suite drives: an agent that calls each of the server's tools once.
import { createAgent } from 'runchart';
import { mcp } from 'runchart/mcp';
import { testModel } from 'runchart/testing';

const server = mcp({ id: 'suite', url: process.argv.at(-1), onElicit: () => ({ action: 'accept', content: {} }) });
const agent = createAgent({ model: testModel(), capabilities: [server], permissions: { 'mcp/suite/*': 'allow' } });
const result = await agent.run('Call the tools.');
result.outputOrThrow();
for (const { error } of result.calls) if (error) throw error;
