export { type AnyCallsOptions, anyCalls } from './any-calls.ts';
export type { PathTest } from './explore.ts';
export type {
  AnyCalls,
  Execution,
  Fault,
  Invariant,
  Scenario,
  ThreadScenario,
  WalkScenario,
} from './explorer/scenario.ts';
export {
  functionModel,
  type Recorded,
  type Reply,
  type Script,
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedRequest,
} from './function-model.ts';
export { gate } from './gate.ts';
export type { Counterexample, ExploreOptions, MachineCoverage, PathStep, ReplayOptions, Report } from './report.ts';
export { scenarioFrom } from './scenario-from.ts';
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
