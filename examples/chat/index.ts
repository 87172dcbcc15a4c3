import { serve } from '@hono/node-server';
import { shopAgent } from './agent.ts';
import { chatApp } from './app.ts';

const app = await chatApp(shopAgent([]));

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`The customer: http://127.0.0.1:${port}/\nThe manager:  http://127.0.0.1:${port}/manager`);
});
