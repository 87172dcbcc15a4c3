import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool } from 'pg';
import { optionalPeer } from '../../base/optional.ts';

export async function createPool(url: string): Promise<Pool> {
  const { default: pg } = await optionalPeer('pg', 'postgresStore', () => import('pg'));
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: 'runchart',
    // Without these two, a server that vanishes without closing its connections would stall a Run for good.
    connectionTimeoutMillis: 10_000,
    query_timeout: 20_000,
    allowExitOnIdle: true,
  });
  // A connection that breaks between queries emits an error that would end the process. The next query reports it.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  return pool;
}

/**
 * SQLSTATEs that may pass: a broken connection, a server that is stopping or starting, too many connections, a clash
 * with another transaction, and a primary that has become a standby.
 */
const PASSING = /^(08...|57P0[1235]|53300|40001|40P01|25006)$/;

/** An error that does not come from the server, and so has no severity, is one of the connection. */
function mayPass(error: unknown): boolean {
  const { severity, code = '' } = error as { severity?: string; code?: string };
  return severity === undefined || PASSING.test(code);
}

const PATIENCE_MS = 30_000;
const MAX_DELAY_MS = 500;

/** Runs one statement, and repeats it until the server is back. It must be safe to repeat after it has committed. */
export async function queryPatiently<Row>(
  pool: Pool,
  text: string,
  values: unknown[],
  patienceMs = PATIENCE_MS,
): Promise<Row[]> {
  const deadline = performance.now() + patienceMs;
  for (let delayMs = 10; ; delayMs = Math.min(delayMs * 2, MAX_DELAY_MS)) {
    try {
      return (await pool.query(text, values)).rows;
    } catch (error) {
      if (!mayPass(error) || performance.now() > deadline) throw error;
    }
    await sleep(delayMs * (0.5 + Math.random()));
  }
}
