import { createHash } from 'node:crypto';
import { checkReport } from './charts.ts';
import { packageFile } from './package-file.ts';
import type { PathReport, TitledReport } from './protocol.ts';

export const REPORT_TITLE = 'Explored paths';

/** The whole page in one file. Its policy lets only its own script run, and lets that reach only its own server. */
export function pageHtml(report?: TitledReport): string {
  const script = packageFile('dist/visualizations/inspector/page.js');
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${createHash('sha256').update(script).digest('base64')}'`,
    "style-src 'unsafe-inline'",
    'img-src data:',
    `connect-src ${report ? "'none'" : "'self'"}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>runchart</title>
<link rel="icon" href="data:,">
<style>${packageFile('dist/visualizations/inspector/page.css')}</style>
<div id="page"></div>
<script id="report" type="application/json">${JSON.stringify(report ?? null).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</html>
`;
}

/** A report of `explore` or `walk` as one HTML file that needs no server and no network. */
export function reportHtml(report: PathReport, title: string = REPORT_TITLE): string {
  checkReport('reportHtml()', report);
  return pageHtml({ title, report });
}
