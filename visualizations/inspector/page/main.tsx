import { render } from 'preact';
import type { TitledReport } from '../protocol.ts';
import { App } from './app.tsx';
import { ReportPage } from './report.tsx';
import './styles/base.css';
import './styles/layout.css';
import './styles/transcript.css';
import './styles/timeline.css';

const report: TitledReport | null = JSON.parse(document.getElementById('report')?.textContent ?? 'null');

render(report ? <ReportPage {...report} /> : <App />, document.getElementById('page') as HTMLElement);
