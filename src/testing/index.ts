export { functionModel, type Reply, type Script, type ScriptedModel, type ScriptedRequest } from './function-model.ts';
export { testModel } from './test-model.ts';
