export type { PathTest } from './explore.ts';
export type { Execution, Fault, Invariant, Scenario, WalkScenario } from './explorer/scenario.ts';
export { functionModel, type Reply, type Script, type ScriptedModel, type ScriptedRequest } from './function-model.ts';
export type { Counterexample, ExploreOptions, MachineCoverage, PathStep, Report } from './report.ts';
export { type StoreTest, storeTests } from './store-suite.ts';
export { testModel } from './test-model.ts';
export {
  type ExecutionFor,
  explore,
  type InvariantFor,
  pathTests,
  type ReplyFor,
  replay,
  type ScenarioFor,
  walk,
} from './typed.ts';
export type { WalkOptions, WalkReport } from './walk.ts';
