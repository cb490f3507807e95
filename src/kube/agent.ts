import { Agent, type AgentOptions } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import type { Cluster } from '@kubernetes/client-node';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';

/** Connects to an API server, through the kubeconfig's `proxy-url` if it has one. */
export function agentFor({ server, proxyUrl }: Cluster, options: AgentOptions): Agent {
  const secure = server.startsWith('https:');
  if (!proxyUrl) return secure ? new TlsAgent(options) : new Agent(options);
  // The URL may hold a password, so no error quotes it.
  if (!/^(https?|socks5h?):\/\//.test(proxyUrl) || !URL.canParse(proxyUrl))
    throw new Error(`the proxy-url for ${server} must be an http, https or socks5 URL`);
  // As with kubectl, it is the proxy that resolves the server's name.
  if (proxyUrl.startsWith('socks')) return new SocksProxyAgent(proxyUrl.replace(/^socks5:/, 'socks5h:'), options);
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy: proxyUrl });
}
