import { html } from 'hono/html';

export const page = (title: string, body: unknown) => html`<!doctype html>
  <html lang="en">
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width" />
    <title>${title}</title>
    <link rel="icon" href="data:," />
    <link rel="stylesheet" href="/main.css" />
    <body>
      <h1>${title}</h1>
      ${body}
    </body>
  </html>`;
