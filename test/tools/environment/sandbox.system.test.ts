import { once } from 'node:events';
import { existsSync, symlinkSync } from 'node:fs';
import { type AddressInfo, createServer, type ListenOptions } from 'node:net';
import { join } from 'node:path';
import { sandboxEnvironment } from 'runchart/environment';
import { expect, onTestFinished, test } from 'vitest';
import { CANARY, scratch, UNTOUCHED } from './scratch.ts';
import { run, shellSuite } from './shell-suite.ts';

shellSuite(sandboxEnvironment);

async function canaryServer(where: ListenOptions) {
  const server = createServer((socket) => socket.end(CANARY)).listen(where);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return server;
}

test('a command changes the root, and neither sees nor changes what lies beside it', async () => {
  const { root, outside, at, read, outsideNow } = scratch();
  symlinkSync(outside, at('link'));
  const attempts = [`cat ${outside}/secret.txt`, 'cat link/secret.txt', 'cat ../root-outside/secret.txt'];
  attempts.push(`mkdir -p ${outside}; echo changed > ${outside}/secret.txt`, 'echo made > made');
  const { output } = await run(sandboxEnvironment({ root }), attempts.join('; '));
  expect(output.match(/No such file/g)).toHaveLength(3);
  expect([read('made'), outsideNow()]).toEqual(['made\n', UNTOUCHED]);
});

test("a command has no capabilities, cannot write to the system and sees none of the host's processes", async () => {
  const command = `grep CapEff /proc/self/status; test -w /usr || test -w /etc || echo read-only; ls -d /proc/[0-9]* | wc -l`;
  const { output } = await run(sandboxEnvironment({ root: scratch().root }), command);
  expect(output).toMatch(/^CapEff:\t0+\nread-only\n[2-4]\n$/);
});

test("the sandbox's first process holds none of the host's variables", async () => {
  const { output } = await run(sandboxEnvironment({ root: scratch().root }), "cat /proc/*/environ | tr '\\0' '\\n'");
  expect(process.env.VITEST).toBeDefined();
  expect(output).toContain('HOME=/tmp');
  expect(output).not.toContain('VITEST');
});

test('there is no network unless it is asked for', async () => {
  const { root } = scratch();
  const { port } = (await canaryServer({ host: '127.0.0.1', port: 0 })).address() as AddressInfo;
  const command = `cat < /dev/tcp/127.0.0.1/${port}`;
  expect((await run(sandboxEnvironment({ root }), command)).output).toContain('Connection refused');
  expect((await run(sandboxEnvironment({ root, network: true }), command)).output).toBe(CANARY);
});

test("a Unix socket beside the root is out of reach, and the host's Node runs", async () => {
  const { root, base } = scratch();
  const path = join(base, 'service.sock');
  await canaryServer({ path });
  const script = `net.connect("${path}").on("error", (e) => console.log(process.version, e.code)).pipe(process.stdout)`;
  expect((await run(sandboxEnvironment({ root }), `node -e '${script}'`)).output).toBe(`${process.version} ENOENT\n`);
});

test('a mount can be read and not written', async () => {
  const { root, outside, outsideNow } = scratch();
  const { output } = await run(sandboxEnvironment({ root, mounts: [outside] }), `cd ${outside}; cat *; rm *`);
  expect(output).toMatch(new RegExp(`^${CANARY}.*Read-only file system`));
  expect(outsideNow()).toEqual(UNTOUCHED);
  expect(() => sandboxEnvironment({ root, mounts: [root] })).toThrow(/inside the root/);
});

test('a read-only sandbox has a shell that cannot change the root', async () => {
  const { root, at } = scratch({ a: 'a' });
  const { output } = await run(sandboxEnvironment({ root, readOnly: true }), 'cat a; touch b');
  expect(output).toMatch(/^a.*Read-only file system/);
  expect(existsSync(at('b'))).toBe(false);
});
