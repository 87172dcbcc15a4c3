import type { LookupAddress } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { ToolError } from 'runchart';
import { isAllowed } from './address.ts';

export type Lookup = (hostname: string) => Promise<readonly LookupAddress[]>;

const MAX_URL_LENGTH = 8192;

/** It does not say what the name resolved to: that would let a model map the network. */
const notPublic = (host: string): ToolError => new ToolError(`${host} is not a public address, so it was not fetched.`);

/** The URL that would be requested, in its one canonical form. */
export function webUrl(text: string, base?: URL): URL {
  if (text.length > MAX_URL_LENGTH) throw new ToolError(`The URL is over the limit of ${MAX_URL_LENGTH} characters.`);
  const url = URL.parse(text, base?.href);
  if (url === null || !/^https?:$/.test(url.protocol))
    throw new ToolError('Only a whole http or https URL can be fetched.');
  if (url.username || url.password) throw new ToolError('A URL with a user name or password is not fetched.');
  url.hash = '';
  return url;
}

/** A socket looks up only names, so an address in the URL itself has to be checked beforehand. */
export function checkLiteral({ hostname }: URL, exceptions: readonly string[]): void {
  const address = hostname.replace(/^\[|\]$/g, '');
  if (isIP(address) && !isAllowed(hostname, address, exceptions)) throw notPublic(hostname);
}

/** For the socket itself, so that the addresses that were checked are the ones that it connects to. */
export function guardedLookup(lookup: Lookup, exceptions: readonly string[]): LookupFunction {
  async function checked(hostname: string): Promise<[LookupAddress, ...LookupAddress[]]> {
    const [first, ...others] = await lookup(hostname);
    if (first === undefined) throw new ToolError(`${hostname} has no address.`);
    if ([first, ...others].every(({ address }) => isAllowed(hostname, address, exceptions))) return [first, ...others];
    throw notPublic(hostname);
  }
  return (hostname, { all }, callback) => {
    checked(hostname).then(
      (found) => (all ? callback(null, found) : callback(null, found[0].address, found[0].family)),
      (error) => callback(error, []),
    );
  };
}
