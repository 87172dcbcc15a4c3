import { zodSchema } from 'ai';
import { setUp as setUpAi } from './ai.js';

/** Wrapped in `zodSchema()`, a schema is converted to JSON Schema once, and not for every request. */
export const setUp = (script) => setUpAi(script, zodSchema);
