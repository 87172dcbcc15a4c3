/**
 * Inside each SVG, which paints its own background and so reads well on a page of either theme. `taken`, `missed`,
 * `active` and `latest` are the classes that the inspector and coverage charts add.
 */
export const STYLE = `
.chart { --c-paper: #fff; --c-box: #f6f7f9; --c-nest: #8894a80f; --c-edge: #c3c9d4; --c-line: #939cab; --c-ink: #1b2230;
  --c-soft: #556070; --c-guard: #8a4b08; --c-main: #2456d6; --c-main-box: #edf2ff; --c-miss: #c2410c;
  font: 12px Arial, Helvetica, sans-serif; }
@media (prefers-color-scheme: dark) {
  .chart { --c-paper: #12161d; --c-box: #1c222c; --c-nest: #8894a812; --c-edge: #3a4454; --c-line: #667184; --c-ink: #e6eaf1;
    --c-soft: #a3adbd; --c-guard: #e3b26b; --c-main: #7ea6ff; --c-main-box: #1a2744; --c-miss: #ff9a62; }
}
.chart .paper, .chart .label rect { fill: var(--c-paper); }
.chart text { fill: var(--c-soft); }
.chart .guard { fill: var(--c-guard); }
.chart .name { font-size: 14px; font-weight: 700; fill: var(--c-ink); }
.chart .tags { font-size: 11px; font-weight: 400; fill: var(--c-soft); }
.chart .dot { fill: var(--c-ink); }
.chart .state rect { fill: var(--c-box); stroke: var(--c-edge); stroke-width: 1.2; }
.chart .state .ring { fill: none !important; }
.chart .any rect { fill: none; stroke-dasharray: 4 3; }
.chart .any .name { font-weight: 400; font-style: italic; fill: var(--c-soft); }
.chart .arrow { color: var(--c-line); stroke-width: 1.1; }
.chart .line { fill: none; stroke: currentColor; }
.chart .head { fill: currentColor; }
.chart:not(.lit) .arrow.main, .chart .arrow.taken { color: var(--c-main); stroke-width: 2.4; }
.chart:not(.lit) .state.main rect, .chart .state.taken rect { fill: var(--c-main-box); stroke: var(--c-main); }
.chart.chart .state.nest.nest rect { fill: var(--c-nest); }
.chart.lit .arrow:not(.taken, .missed) { color: var(--c-edge); }
.chart.lit .state:not(.taken) .name { fill: var(--c-soft); font-weight: 400; }
.chart:not(.lit) text.main, .chart:not(.lit) text.main .guard, .chart text.taken, .chart text.taken .guard { fill: var(--c-main); }
.chart text.missed, .chart text.missed .guard { fill: var(--c-miss); }
.chart .arrow.missed:not(.taken) { color: var(--c-miss); stroke-dasharray: 4 3; }
.chart .arrow.latest { stroke-width: 4; }
.chart text.latest { text-decoration: underline; }
.chart .state.active rect { stroke: var(--c-main); stroke-width: 2.4; }
.chart .state.active:not(.nest) rect { fill: var(--c-main); }
.chart.lit .state.active:not(.nest) :is(text, tspan, .dot) { fill: var(--c-paper); }
`;
