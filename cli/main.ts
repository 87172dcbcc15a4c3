#!/usr/bin/env node
import { program } from './program.ts';

// A reader that leaves early, as `head` does, must not end the process in the middle of a call.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

program.parse();
