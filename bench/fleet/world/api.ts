import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import { json } from 'node:stream/consumers';
import type { KubeObject } from '../../../src/api/meta.js';
import { isRecord } from '../../../src/objects/compare.js';
import type { SimulatedCluster } from './cluster.js';

/** Answers as much of the Kubernetes API as Quorate asks for. Every Node and pod in it matches Quorate's selectors. */
export async function answerApi(
  cluster: SimulatedCluster,
  request: Http2ServerRequest,
  response: Http2ServerResponse,
): Promise<void> {
  if (cluster.cutOff) return;
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'https://cluster');
  const path = decodeURIComponent(pathname).replace(/^\/(api|apis\/[^/]+)\/v1\/(namespaces\/[^/]+\/)?/, '');
  const [plural = '', name] = path.split('/');
  const answer = (status: number, body: object): void => void response.writeHead(status).end(JSON.stringify(body));

  if (query.has('watch')) return watch(cluster, plural, query, response);
  if (!name) return answer(200, { metadata: { resourceVersion: `${cluster.revision}` }, items: cluster.list(plural) });
  const object = cluster.get(plural, name);
  if (!object) return answer(404, { reason: 'NotFound', message: `${path} not found` });
  if (request.method === 'GET') return answer(200, object);
  answer(200, cluster.put(merged(object, await json(request)) as KubeObject));
}

function watch(cluster: SimulatedCluster, plural: string, query: URLSearchParams, response: Http2ServerResponse): void {
  function send(event: object): void {
    if (!cluster.cutOff && !response.writableEnded) response.write(`${JSON.stringify(event)}\n`);
  }
  response.writeHead(200);
  // It keeps no past events, so a watch that has missed some is told to list again.
  if (Number(query.get('resourceVersion')) < cluster.revision)
    return void response.end(JSON.stringify({ type: 'ERROR', object: { code: 410 } }));
  const timeout = setTimeout(
    () => {
      send({ type: 'BOOKMARK', object: { metadata: { resourceVersion: `${cluster.revision}` } } });
      if (!cluster.cutOff) response.end();
    },
    Number(query.get('timeoutSeconds')) * 1000,
  );
  cluster.on(plural, send);
  response.on('close', () => {
    clearTimeout(timeout);
    cluster.off(plural, send);
  });
}

function merged(object: unknown, patch: unknown): unknown {
  if (!isRecord(object) || !isRecord(patch)) return patch;
  const changes = Object.entries(patch).map(([key, value]) => [key, merged(object[key], value)]);
  return { ...object, ...Object.fromEntries(changes) };
}
