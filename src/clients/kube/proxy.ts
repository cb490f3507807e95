import { request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import { BlockList, isIP, type Socket } from 'node:net';
import { SocksClient } from 'socks';
import { isLoopback } from './loopback.js';

const CONNECT_DEADLINE_MS = 10_000;
const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443, 'socks5:': 1080, 'socks5h:': 1080 };

/** The kubeconfig's `proxy-url`, or else the environment's proxy, chosen as Go chooses it. */
export function proxyFor(server: URL, proxyUrl?: string, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  if (proxyUrl) return checked(proxyUrl, `the proxy-url for ${server.origin}`);
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const [proxy, exceptions = ''] = [variable, 'NO_PROXY'].map((name) => env[name] || env[name.toLowerCase()]);
  if (!proxy || isLoopback(server.hostname)) return undefined;
  if (exceptions.split(',').some((entry) => exempts(entry.trim().toLowerCase(), server))) return undefined;
  return checked(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

function checked(proxy: string, source: string): URL {
  // The URL may hold a password, so no error quotes it.
  if (!/^(https?|socks5h?):\/\//.test(proxy) || !URL.canParse(proxy))
    throw new Error(`${source} must be an http, https or socks5 URL`);
  return new URL(proxy);
}

/** An entry of NO_PROXY is `*`, a CIDR range, or an address or a domain with or without a port. No name is resolved. */
function exempts(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const { host, port } = addressOf(server);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isWithin(host, network, Number(bits));
  const [, bracketed, bare, onlyPort] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const name = (bracketed ?? bare ?? entry).replace(/^\*\./, '.');
  if (isIP(host)) return isWithin(host, name);
  return name.startsWith('.') ? host.endsWith(name) : name !== '' && `.${host}`.endsWith(`.${name}`);
}

function isWithin(address: string, network: string, bits?: number): boolean {
  if (!isIP(address) || isIP(address) !== isIP(network)) return false;
  const [family, allBits] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (bits !== undefined && bits > allBits) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? allBits, family);
  return range.check(address, family);
}

export function addressOf({ hostname, port, protocol }: URL): { host: string; port: number } {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || DEFAULT_PORTS[protocol]) };
}

/** A TCP connection to the server. As with kubectl, it is the proxy that resolves the server's name. */
export async function connectThrough(proxy: URL, server: URL): Promise<Socket> {
  const [userId, password] = [proxy.username, proxy.password].map(decodeURIComponent);
  const destination = addressOf(server);
  if (proxy.protocol.startsWith('socks')) {
    const route = { proxy: { ...addressOf(proxy), type: 5 as const, userId, password }, destination };
    return (await SocksClient.createConnection({ ...route, command: 'connect', timeout: CONNECT_DEADLINE_MS })).socket;
  }
  const path = `${server.hostname}:${destination.port}`;
  const login = Buffer.from(`${userId}:${password}`).toString('base64');
  const headers = {
    host: path,
    connection: 'keep-alive',
    ...((userId || password) && { 'proxy-authorization': `Basic ${login}` }),
  };
  const { host, port } = addressOf(proxy);
  // Node would check the proxy's certificate against the name in the Host header.
  const tls = { servername: isIP(host) ? '' : host, rejectUnauthorized: true };
  const send = proxy.protocol === 'https:' ? requestHttps : requestHttp;
  const request = send({ host, port, ...tls, method: 'CONNECT', path, headers, agent: false });
  const late = `the proxy ${proxy.host} did not answer`;
  const overdue = setTimeout(() => request.destroy(new Error(late)), CONNECT_DEADLINE_MS);
  return new Promise<Socket>((resolve, reject) => {
    request.on('error', reject).on('connect', ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      reject(new Error(`the proxy ${proxy.host} answered HTTP ${statusCode}`));
    });
    request.end();
  }).finally(() => clearTimeout(overdue));
}
