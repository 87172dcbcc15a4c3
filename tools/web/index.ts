export { isPublicAddress } from './address.ts';
export { type HttpWebOptions, httpWeb } from './http-web.ts';
export { webTools } from './tools.ts';
