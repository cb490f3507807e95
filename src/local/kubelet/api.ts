import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { parse } from 'yaml';
import { KubeError } from '../../clients/kube/kube.js';
import { GO_TRUST } from '../../clients/kube/trust.js';

const DEADLINE_MS = 8_000;

type Fields = Record<string, string | undefined>;
type Kubeconfig = { clusters: [{ cluster: Fields }]; users: [{ user: Fields }] };

/** The API server that one of kubeadm's kubeconfigs names. Quorate's own client takes seconds to load. */
export class Api {
  readonly cluster: Fields;
  readonly tls: { ca?: Buffer; cert?: Buffer; key?: Buffer };
  private readonly token: string | undefined;
  private readonly agent: Agent;

  constructor(kubeconfig: string) {
    const config: Kubeconfig = parse(readFileSync(kubeconfig, 'utf8'), { prettyErrors: false });
    const [{ user }] = config.users;
    this.cluster = config.clusters[0].cluster;
    this.token = user.token;
    this.tls = {
      ca: pemOf(this.cluster, 'certificate-authority'),
      cert: pemOf(user, 'client-certificate'),
      key: pemOf(user, 'client-key'),
    };
    this.agent = new Agent({ keepAlive: true, ...GO_TRUST, ...this.tls });
  }

  call<T>(method: 'GET' | 'POST' | 'PATCH' | 'DELETE', path: string, body?: object): Promise<T> {
    const payload = body ? JSON.stringify(body) : '';
    const headers = {
      'content-type': method === 'PATCH' ? 'application/strategic-merge-patch+json' : 'application/json',
      'content-length': Buffer.byteLength(payload),
      'user-agent': 'kubelet',
      ...(this.token && { authorization: `Bearer ${this.token}` }),
    };
    const options = { method, headers, agent: this.agent, signal: AbortSignal.timeout(DEADLINE_MS) };
    return new Promise((resolve, reject) => {
      request(`${this.cluster.server}${path}`, options, (response) => resolve(answerOf(response)))
        .on('error', reject)
        .end(payload);
    });
  }
}

async function answerOf<T>(response: IncomingMessage): Promise<T> {
  const answer = JSON.parse(await text(response));
  const status = response.statusCode ?? 0;
  if (status >= 300) throw new KubeError(status, answer.reason, answer.message);
  return answer;
}

function pemOf(fields: Fields, name: string): Buffer | undefined {
  const [data, file] = [fields[`${name}-data`], fields[name]];
  if (data) return Buffer.from(data, 'base64');
  return file ? readFileSync(file) : undefined;
}
