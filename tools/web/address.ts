import ipaddr from 'ipaddr.js';

/** The only IPv6 space that is given out for public use. */
const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
/** What DNS answers on an IPv6-only network for a host that has only IPv4. The last 32 bits are that address. */
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');
/** In a public range, but on Azure it is the virtual machine's own platform endpoint. */
const AZURE_HOST = '168.63.129.16';

/** The address that a packet ends up at. */
function destination(address: string): ipaddr.IPv4 | ipaddr.IPv6 {
  const parsed = ipaddr.process(address);
  return parsed.kind() === 'ipv6' && parsed.match(NAT64)
    ? ipaddr.fromByteArray(parsed.toByteArray().slice(12))
    : parsed;
}

/**
 * False for loopback, private, link-local, multicast and reserved addresses, and for anything that is no address.
 *
 * @example
 * isPublicAddress('10.0.0.1'); // false
 */
export function isPublicAddress(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const target = destination(address);
  if (target.range() !== 'unicast') return false;
  return target.kind() === 'ipv6' ? target.match(GLOBAL_IPV6) : target.toString() !== AZURE_HOST;
}

/** In the form that a URL gives it: lower case and punycode, here without a final dot. */
const canonicalHost = (host: string): string | undefined => URL.parse(`http://${host}`)?.hostname.replace(/\.$/, '');

export const isHostOrRange = (entry: unknown): boolean =>
  typeof entry === 'string' &&
  (ipaddr.isValid(entry) || ipaddr.isValidCIDR(entry) || (/^[\p{L}\p{N}._-]+$/u.test(entry) && !!canonicalHost(entry)));

/** Decides on an address that `host` stands for. `exceptions` are host names, addresses and CIDR ranges. */
export function isAllowed(host: string, address: string, exceptions: readonly string[]): boolean {
  if (isPublicAddress(address)) return true;
  if (!ipaddr.isValid(address)) return false;
  const target = destination(address);
  return exceptions.some((entry) => {
    if (ipaddr.isValid(entry)) return destination(entry).toString() === target.toString();
    if (!ipaddr.isValidCIDR(entry)) return canonicalHost(entry) === canonicalHost(host);
    const range = ipaddr.parseCIDR(entry);
    return range[0].kind() === target.kind() && target.match(range);
  });
}
