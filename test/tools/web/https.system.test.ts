// The server is the test's own, on 127.0.0.1, with a certificate that openssl makes for it.
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { scratchFiles } from '../../stores/fixtures/scratch.ts';
import { listen } from '../mcp/http-server.ts';

const newFile = scratchFiles();
const [key, cert] = [newFile(), newFile()];

const server = createServer((request, response) =>
  response
    .writeHead(200, { 'content-encoding': 'gzip' })
    .end(gzipSync(`Hello, ${(request.socket as TLSSocket).servername}.`)),
);
const at = (host: string): string => `https://${host}:${(server.address() as AddressInfo).port}/`;

beforeAll(async () => {
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=site.test -addext subjectAltName=DNS:site.test';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  server.setSecureContext({ key: readFileSync(key), cert: readFileSync(cert) });
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => server.close().closeAllConnections());

const FETCH = `
  import { httpWeb } from 'runchart/web';
  const lookup = async () => [{ address: '127.0.0.1', family: 4 }];
  const fetching = httpWeb({ lookup, allowPrivate: ['site.test', 'other.test'] }).fetch(process.argv[1]);
  process.stdout.write(await fetching.then(({ data }) => data, ({ message }) => message));
`;

/** In a process of its own, because Node reads the certificates that it trusts as it starts. */
async function fetched(url: string, env: NodeJS.ProcessEnv = { NODE_EXTRA_CA_CERTS: cert }): Promise<string> {
  const options = { cwd: import.meta.dirname, env };
  return (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', FETCH, url], options)).stdout;
}

test('a page is fetched over HTTPS, directly or after a redirect from HTTP', async () => {
  const { url } = await listen((_, response) => response.writeHead(301, { location: at('site.test') }).end());
  expect(await fetched(at('site.test'))).toBe('Hello, site.test.');
  expect(await fetched(url.replace('127.0.0.1', 'site.test'))).toBe('Hello, site.test.');
});

test('a certificate that is not trusted, or is for another name, is refused', async () => {
  expect(await fetched(at('site.test'), {})).toBe('The URL could not be fetched (DEPTH_ZERO_SELF_SIGNED_CERT).');
  expect(await fetched(at('other.test'))).toBe('The URL could not be fetched (ERR_TLS_CERT_ALTNAME_INVALID).');
});

test.each(['inner.test', '127.0.0.1'])('%s is no more public over HTTPS', async (host) => {
  expect(await fetched(at(host))).toBe(`${host} is not a public address, so it was not fetched.`);
});
