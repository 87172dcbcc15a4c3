import { readFiles } from '../../../files.js';

export const POST = async (request) => Response.json(await readFiles(await request.text()));
