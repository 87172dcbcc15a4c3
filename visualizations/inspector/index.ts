export type { MachineName } from '../graph.ts';
export { type ChartFormat, chart, coverageChart } from './charts.ts';
export { reportHtml } from './html.ts';
export { type Inspector, type InspectorOptions, inspector } from './inspector.ts';
