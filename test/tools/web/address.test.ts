// Pure functions only: nothing here opens a socket or looks up a name.
import fc from 'fast-check';
import { isPublicAddress } from 'runchart/web';
import { expect, test } from 'vitest';
import { isAllowed } from '../../../tools/web/address.ts';
import { checkLiteral, webUrl } from '../../../tools/web/guard.ts';

const words = (text: string) => text.trim().split(/\s+/);

test.each(
  words(`
    0.0.0.0 0.1.2.3 127.0.0.1 127.255.255.254 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
    100.64.0.1 100.100.100.200 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16
    :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 2001:db8::1 2001::1 2002:7f00:1:: ::7f00:1
    ::ffff:127.0.0.1 ::ffff:a00:1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 4000::1 localhost 1.2.3.4.5`),
)('%s is not public', (address) => {
  expect(isPublicAddress(address)).toBe(false);
});

test.each(words('1.2.3.4 172.15.255.255 172.32.0.0 100.128.0.0 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304'))(
  '%s is public',
  (address) => {
    expect(isPublicAddress(address)).toBe(true);
  },
);

test('an IPv4 address gets the same answer inside an IPv6 one', () => {
  const same = (v4: string) =>
    ['::ffff:', '64:ff9b::'].every((prefix) => isPublicAddress(prefix + v4) === isPublicAddress(v4));
  fc.assert(fc.property(fc.ipV4(), same), { seed: 1, numRuns: 500 });
});

test.each(words('2130706433 0x7f.1 0177.0.0.1 127.1 127.0.0.1. ①②⑦.0.0.1 [::1] [::ffff:7f00:1] 0'))(
  'the host %s is seen for what it is',
  (host) => {
    expect(() => checkLiteral(webUrl(`http://${host}/`), [])).toThrow(/not a public address/);
  },
);

test.each([
  'file:///a',
  'data:text/plain,a',
  'ftp://site.test',
  'site.test',
  'http://me:pw@site.test',
  `http://site.test/${'a'.repeat(9000)}`,
])('a URL that is not plain HTTP is refused (%#)', (url) => {
  expect(() => webUrl(url)).toThrow(/URL/);
});

test.each([
  ['wiki.test', '10.1.2.3', 'Wiki.Test', true],
  ['wiki.test.', '10.1.2.3', 'wiki.test', true],
  ['other.wiki.test', '10.1.2.3', 'wiki.test', false],
  ['a.test', '10.1.2.3', '10.1.0.0/16', true],
  ['a.test', '::ffff:10.1.2.3', '10.1.2.3', true],
  ['a.test', '10.2.0.1', '10.1.0.0/16', false],
  ['a.test', 'fd00::1', '10.1.0.0/16', false],
])('%s at %s, with the exception %s, is allowed: %s', (host, address, exception, allowed) => {
  expect(isAllowed(host, address, [exception])).toBe(allowed);
});
