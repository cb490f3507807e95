import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { posix } from 'node:path';
import { z } from 'zod';
import type { ExtensionConfig, Handler } from '../../api/extension-config.js';
import { LARGEST_OBJECT, Meter } from './limits.js';

const HOOKS = 'hooks.runtime.cluster.x-k8s.io/v1alpha1';
const DEFAULT_TIMEOUT_SECONDS = 10;

const Success = z.looseObject({ status: z.literal('Success') });

/**
 * Calls a hook of a Cluster API runtime extension. A failure stays one whatever the handler's `failurePolicy` says.
 * No error quotes the response, which may quote the request and so a bootstrap config.
 */
export async function callExtension(extension: ExtensionConfig, handler: Handler, content: object): Promise<unknown> {
  const { clientConfig, settings } = extension.spec ?? {};
  const { apiVersion = HOOKS, hook } = handler.requestHook;
  if (apiVersion !== HOOKS) throw new Error(`its ${hook} hook is of ${apiVersion}, and Quorate knows only ${HOOKS}`);
  const url = urlOf(extension, handler);
  const options = {
    method: 'POST',
    agent: false,
    ca: clientConfig?.caBundle ? Buffer.from(clientConfig.caBundle, 'base64') : undefined,
    headers: { 'content-type': 'application/json' },
    signal: AbortSignal.timeout((handler.timeoutSeconds || DEFAULT_TIMEOUT_SECONDS) * 1000),
  };
  const body = JSON.stringify({ apiVersion, kind: `${hook}Request`, settings, ...content });
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve).on('error', reject).end(body);
  });
  const bytes = await new Meter('its response', LARGEST_OBJECT).read(response);
  if (response.statusCode !== 200) throw new Error(`it answered with HTTP ${response.statusCode}`);
  try {
    return Success.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new Error('it did not answer with Success, and its log may say why');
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
