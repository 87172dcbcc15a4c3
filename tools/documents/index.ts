export { type LocalConverterOptions, localConverter } from './converter.ts';
export { type DocumentToolsOptions, documentTools } from './tools.ts';
