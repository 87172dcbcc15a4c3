import { writeFile } from 'node:fs/promises';
import { CHARTS_FOLDER, chartFiles } from './files.ts';

for (const [name, text] of await chartFiles()) await writeFile(new URL(name, CHARTS_FOLDER), text);
