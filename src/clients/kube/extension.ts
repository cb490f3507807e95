import type { IncomingMessage } from 'node:http';
import { type RequestOptions, request } from 'node:https';
import { posix } from 'node:path';
import { z } from 'zod';
import { causeOf } from '../../api/cause.js';
import type { ExtensionConfig, Handler } from '../../api/extension-config.js';
import { LARGEST_OBJECT, Meter } from './limits.js';

const HOOKS = 'hooks.runtime.cluster.x-k8s.io/v1alpha1';
const DEFAULT_TIMEOUT_SECONDS = 10;

const Response = z.looseObject({ status: z.string() });

/** The call itself has failed. Only that is what a handler's `failurePolicy` is about. */
export class ExtensionUnreachable extends Error {
  override name = 'ExtensionUnreachable';
}

/** Calls a hook of a Cluster API runtime extension. No error quotes the response, which may quote a bootstrap config. */
export async function callExtension(extension: ExtensionConfig, handler: Handler, content: object): Promise<unknown> {
  const { clientConfig, settings } = extension.spec ?? {};
  const { apiVersion = HOOKS, hook } = handler.requestHook;
  if (apiVersion !== HOOKS) throw new Error(`its ${hook} hook is of ${apiVersion}, and Quorate knows only ${HOOKS}`);
  const url = urlOf(extension, handler);
  const seconds = handler.timeoutSeconds || DEFAULT_TIMEOUT_SECONDS;
  url.searchParams.set('timeout', `${seconds}s`);
  const options = {
    method: 'POST',
    agent: false,
    ca: clientConfig?.caBundle ? Buffer.from(clientConfig.caBundle, 'base64') : undefined,
    headers: { 'content-type': 'application/json' },
    signal: AbortSignal.timeout(seconds * 1000),
  };
  const body = JSON.stringify({ apiVersion, kind: `${hook}Request`, settings, ...content });
  const { status, ...answer } = await post(url, options, body).catch((error: unknown) => {
    throw new ExtensionUnreachable(options.signal.aborted ? `it took longer than ${seconds} s` : causeOf(error));
  });
  if (status !== 'Success') throw new Error('it did not answer with Success, and its log may say why');
  return answer;
}

async function post(url: URL, options: RequestOptions, body: string): Promise<z.infer<typeof Response>> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve).on('error', reject).end(body);
  });
  const bytes = await new Meter('its response', LARGEST_OBJECT).read(response);
  if (response.statusCode !== 200) throw new Error(`it answered with HTTP ${response.statusCode}`);
  try {
    return Response.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new Error('its response is not that of a hook');
  }
}

function urlOf({ metadata, spec }: ExtensionConfig, { name = '', requestHook }: Handler): URL {
  const { service, url: stated = '' } = spec?.clientConfig ?? {};
  const url = new URL(service ? `https://${service.name}.${service.namespace}.svc:${service.port ?? 443}` : stated);
  if (url.protocol !== 'https:') throw new Error('its URL is not https');
  const suffix = `.${metadata.name}`;
  const own = name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
  url.pathname = posix.join(service?.path ?? url.pathname, HOOKS, `${requestHook.hook}/${own}`.toLowerCase());
  return url;
}
