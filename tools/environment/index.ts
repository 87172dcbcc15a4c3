export type { Environment, FileEntry, FileQuery, Found, LineMatch, ListQuery, SearchQuery } from 'runchart';
export { type EnvironmentToolName, type EnvironmentToolsOptions, environmentTools } from './capability.ts';
export { type LocalOptions, localEnvironment } from './local/local.ts';
export { type SandboxOptions, sandboxEnvironment } from './local/sandbox.ts';
export { type ModelReviewerOptions, modelReviewer } from './review/model-reviewer.ts';
export { type ShellReviewerOptions, shellReviewer } from './review/shell-reviewer.ts';
export type { ShellResult } from './tools/shell.ts';
