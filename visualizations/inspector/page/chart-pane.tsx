import { useState } from 'preact/hooks';
import type { MachineName } from '../../graph.ts';
import { type Marks, marksOfPath } from '../../light.ts';
import type { ThreadLine } from '../protocol.ts';
import { Chart, GRAPHS, LabelsSwitch } from './chart.tsx';
import { type Call, outcomeOf, type Story } from './story.ts';

/** A call, or with `inside` the Run of its sub-agent. The Thread's own Run is `undefined`. */
export type Focus = { readonly id: string; readonly inside?: boolean } | undefined;

interface Props {
  readonly story: Story;
  readonly chapter: number;
  /** The Thread's status, if the chapter is its last. */
  readonly status: ThreadLine['status'] | undefined;
  readonly focus: Focus;
  onFocus(focus: Focus): void;
}

const WAITS = { approval: 'awaitingApproval', client: 'awaitingClient', subagent: 'awaitingSubagent' };
const MAX_TRAIL = 12;

/** From the Thread's own Run down through sub-agents to a call. */
function crumbsOf(call: Call | undefined): { name: string; focus: Focus }[] {
  if (!call) return [{ name: 'Run', focus: undefined }];
  const inside =
    call.agent === undefined ? [] : [{ name: `Run of ${call.agent}`, focus: { id: call.key, inside: true } }];
  return [...crumbsOf(call.parent), { name: call.tool, focus: { id: call.key } }, ...inside];
}

function subjectOf({ story, chapter, status, focus }: Props): { machine: MachineName; marks: Marks } {
  const call = focus && story.calls.get(focus.id);
  const machine = call && !focus.inside ? 'tool-call' : 'run';
  const { runId, path = [] } = story.chapters[chapter] ?? {};
  // A call that ended in an earlier Run is shown as that Run left it.
  const track = call && [...call.tracks.values()].findLast((each) => each[focus.inside ? 'inside' : 'path'].length > 0);
  const taken = call ? (track?.[focus.inside ? 'inside' : 'path'] ?? []) : path;
  if (runId && (!call || track)) return { machine, marks: marksOfPath(GRAPHS[machine], taken) };
  const name = call ? (outcomeOf(call) ?? (call.waitsFor ? WAITS[call.waitsFor] : undefined)) : status;
  return { machine, marks: { taken, state: name && `${GRAPHS[machine].id}.${name}` } };
}

export function ChartPane(props: Props) {
  const { story, focus, onFocus } = props;
  const [labels, setLabels] = useState(false);
  const { machine, marks } = subjectOf(props);
  const call = focus && story.calls.get(focus.id);
  const current = call && focus;
  return (
    <section class="chart-pane" aria-label="Chart">
      <header class="bar">
        <nav class="tabs" aria-label="Charts">
          {crumbsOf(call).map(({ name, focus: to }) => (
            <button
              key={`${to?.id} ${to?.inside}`}
              type="button"
              aria-pressed={to?.id === current?.id && to?.inside === current?.inside}
              onClick={() => onFocus(to)}
            >
              {name}
            </button>
          ))}
        </nav>
        <LabelsSwitch labels={labels} onChange={setLabels} />
      </header>
      <Chart machine={machine} marks={marks} labels={labels} />
      <ol class="trail" aria-label="Latest transitions, newest first">
        {marks.taken
          .slice(-MAX_TRAIL)
          .reverse()
          .map((id, index) => (
            <li key={marks.taken.length - index}>{id.slice(id.indexOf('.') + 1)}</li>
          ))}
        {marks.taken.length === 0 && <li class="soft">No transitions are recorded here. A saved state keeps none.</li>}
      </ol>
    </section>
  );
}
