// Values of the wrong type, most of which are a matter of quotes.
import { z } from 'zod';
import { unrendered } from '../../documents/templates.js';
import { isRecord } from '../../objects/compare.js';
import { error, needsQuotes, type Remark } from '../model/fields.js';

/** In upstream's specs, every other single value is text. */
const BOOLEANS = new Set(
  `airGapped append cniMultusEnable disableAutomaticSnapshots embeddedRegistry enableContainerdSElinux enabled
  enforceSslVerify exposeMetrics gzipUserData imagePullSerial inactive insecureSkipTLSVerify insecureSkipVerify layout
  lockPassword optional overwrite protectKernelDefaults provideClusterInfo readOnly strict supervisorMetrics
  unsafeSkipCAVerification`.split(/\s+/),
);
const INTEGER = /^(?:percentage|verbosity|maxRetry|replicas|.*(?:Port|Seconds|Days))$/;
const EITHER = ['divisor', 'maxSurge'];
/** Their keys are the user's, and their values are text. */
const MAPS = ['annotations', 'config', 'data', 'extraEnv', 'extraMounts', 'labels', 'nodeAnnotations'];

/** The edit for a value that is not of the type wanted, where it is one that people often need. */
export function retyping(field: string, value: unknown, wanted: string): string | undefined {
  if (typeof value === 'string') {
    const fits =
      wanted === 'boolean' ? /^(true|false)$/i.test(value) : /^(int|number)$/.test(wanted) && /^\d+$/.test(value);
    return fits ? `is text, and must be a ${wanted === 'int' ? 'number' : wanted}. Remove its quotes` : undefined;
  }
  if (wanted === 'array' && isRecord(value) && /(\.e|kubeletE)xtraArgs$/.test(field))
    return 'is a map, as in v1beta1. In v1beta2 write each flag as an item: - {name: FLAG, value: "VALUE"}';
  if (wanted !== 'string' || value === undefined || value === null || Array.isArray(value)) return undefined;
  if (isRecord(value))
    return field.endsWith(']')
      ? 'is read as a map, since it has a colon and a space. Put the whole line in quotes'
      : undefined;
  if (field === 'spec.version') return `is read as a ${typeof value}. Write it in full, such as v1.34.3`;
  const example = field.endsWith('.permissions') ? ', such as "0644"' : '';
  return needsQuotes(value) + example;
}

export function fromIssue(issue: z.core.$ZodIssue): Remark {
  const field = z.core.toDotPath(issue.path);
  const edit = issue.code === 'invalid_type' ? retyping(field, issue.input, issue.expected) : undefined;
  return error(field, edit ?? issue.message.replace(/^Invalid input: /, ''));
}

/** For the fields that are passed through, whose types no schema here has. */
export function mistyped(value: unknown, field: string, key = '', inMap = false): Remark[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => mistyped(item, `${field}[${index}]`, key));
  if (isRecord(value))
    return key === 'featureGates'
      ? []
      : Object.keys(value).flatMap((name) => mistyped(value[name], `${field}.${name}`, name, MAPS.includes(key)));
  if (!inMap && EITHER.includes(key)) return [];
  const wanted = (!inMap && ((BOOLEANS.has(key) && 'boolean') || (INTEGER.test(key) && 'number'))) || 'string';
  if (value === null || value === undefined || typeof value === wanted) return [];
  return [error(field, retyping(field, value, wanted) ?? `expected ${wanted}, received ${typeof value}`)];
}

export const SOPS = 'is encrypted with SOPS. Pipe `sops -d FILE` in, with - as the file';

/** Why text may be wrong whatever field it is in. */
export function unfilled(value: unknown): string | undefined {
  if (typeof value !== 'string') return undefined;
  return /\$\{\w/.test(value)
    ? 'holds a variable that was not filled in. Export it, and leave out --no-variables'
    : unrendered(value);
}
