// A service that must be opened and closed: a plugin holds it for one Run, however that Run ends.
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { capability, createAgent, plugin, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

const scratch = plugin({
  id: 'scratch',
  forRun: async () => ({ folder: await mkdtemp(join(tmpdir(), 'scratch-')) }),
  async close({ folder }) {
    await rm(folder, { recursive: true });
    console.log('The folder is removed.');
  },
});

const saveDraft = tool({
  name: 'save_draft',
  description: 'Save a draft, and list the saved files.',
  input: z.object({ text: z.string() }),
  async execute({ text }, ctx) {
    const { folder } = ctx.deps.plugins.require(scratch);
    await writeFile(join(folder, 'draft.txt'), text);
    return readdir(folder);
  },
});

const agent = createAgent({
  model: functionModel(({ results: [files] }) =>
    files ? `Saved ${files.value}.` : { calls: [{ tool: 'save_draft', args: { text: 'Dear customer,' } }] },
  ),
  plugins: [scratch],
  capabilities: [capability({ id: 'drafts', tools: [saveDraft] })],
});

console.log((await agent.run('Draft a letter.')).outputOrThrow());
