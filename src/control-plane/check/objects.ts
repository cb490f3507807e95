import { basename, dirname } from 'node:path';
import { groupOf } from '../../api/resource.js';
import { fieldOf, type RepeatedKey, repetition } from '../../documents/document.js';
import { Budget, MAX_OBJECTS, tooMany } from '../../documents/limits.js';
import { isRecord } from '../../objects/compare.js';
import { error, type Remark, valueAt, warning } from '../model/fields.js';

/** An object as a file has it. Only its kind and API version are known to be there. */
export interface Manifest {
  file: string;
  apiVersion: string;
  kind: string;
  name?: string;
  namespace?: string;
  body: Record<string, unknown>;
  /** Its text has an error that `body` no longer shows. */
  malformed?: boolean;
}

export interface Finding extends Remark {
  file?: string;
  object?: string;
}

export function textAt(value: unknown, path: string): string | undefined {
  const text = valueAt(value, path);
  return typeof text === 'string' && text !== '' ? text : undefined;
}

export function labelOf({ kind, namespace, name = '(no name)' }: Manifest): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function isError({ severity }: Remark): boolean {
  return severity === 'error';
}

export function sentenceOf({ file, object, field, message }: Finding): string {
  return [file, object, field, message].filter(Boolean).join(': ');
}

export function about(manifest: Manifest, remarks: Remark[]): Finding[] {
  return remarks.map((remark) => ({ file: manifest.file, object: labelOf(manifest), ...remark }));
}

const CHECKED_GROUPS = /cluster\.x-k8s\.io$|^quorate\.dev$/;

/** So many faults say that the file is no manifest. */
const MAX_UNKNOWN_FIELDS = 20;

/** The objects in a file's documents, with lists opened. `repeated` goes by document. */
export function objectsIn(
  file: string,
  documents: unknown[],
  repeated: RepeatedKey[][] = [],
  budget = new Budget(),
): { manifests: Manifest[]; findings: Finding[] } {
  const manifests: Manifest[] = [];
  const findings: Finding[] = [];
  let unknownFields = 0;
  const visit = (body: unknown, object: string, keys: RepeatedKey[], implied: Implied = {}): void => {
    const kind = textAt(body, 'kind') ?? implied.kind;
    const apiVersion = textAt(body, 'apiVersion') ?? implied.apiVersion;
    const items = isRecord(body) && kind?.endsWith('List') ? (body.items ?? (kind === 'List' ? [] : body)) : body;
    if (Array.isArray(items)) {
      const depth = items === body ? 0 : 1;
      const isOfItem = ({ path }: RepeatedKey): boolean =>
        typeof path[depth] === 'number' && (!depth || path[0] === 'items');
      findings.push(...keys.filter((key) => !isOfItem(key)).map((key) => ({ file, object, ...usedTwice(key, true) })));
      // The items of a list of one kind may leave that kind out.
      const itemKind = kind?.replace(/List$/, '');
      for (const [index, item] of items.entries()) {
        if (unknownFields > MAX_UNKNOWN_FIELDS) return;
        const own = keys.filter((key) => isOfItem(key) && key.path[depth] === index);
        const inItem = own.map((key) => ({ ...key, path: key.path.slice(depth + 1) }));
        visit(item, `${object}, item ${index + 1}`, inItem, itemKind ? { apiVersion, kind: itemKind } : {});
      }
    } else if (isKustomization(file, body)) findings.push({ file, ...kustomization(file) });
    else if (isRecord(body) && kind && apiVersion) {
      const [name, namespace] = [textAt(body, 'metadata.name'), textAt(body, 'metadata.namespace')];
      const remarks = keys.map((key) => usedTwice(key, CHECKED_GROUPS.test(groupOf({ apiVersion }))));
      const whole = body.kind && body.apiVersion ? body : { ...body, apiVersion, kind };
      const manifest = { file, apiVersion, kind, name, namespace, body: whole, malformed: remarks.some(isError) };
      budget.addObject();
      if (manifests.push(manifest) > MAX_OBJECTS) throw tooMany();
      findings.push(...about(manifest, remarks));
    } else if (++unknownFields <= MAX_UNKNOWN_FIELDS) findings.push({ file, object, ...notAnObject(file, body, kind) });
    else findings.push({ file, ...error(undefined, `was read no further than ${object}`) });
  };
  for (const [index, document] of documents.entries())
    if (unknownFields <= MAX_UNKNOWN_FIELDS) visit(document, `document ${index + 1}`, repeated[index] ?? []);
  return { manifests, findings };
}

interface Implied {
  apiVersion?: string;
  kind?: string;
}

function usedTwice(key: RepeatedKey, matters: boolean): Remark {
  const field = fieldOf(key.path);
  const cause = `${repetition(key)}, and kubectl would drop the first`;
  if (key.path.length > 1) return (matters ? error : warning)(field, `${cause}. Remove one, or merge the two`);
  return error(field, `${cause}. Remove one, or put a line of --- between two objects`);
}

/** Flux has a Kustomization too, which is an ordinary object. */
function isKustomization(file: string, body: unknown): boolean {
  if (!isRecord(body)) return false;
  const apiVersion = textAt(body, 'apiVersion');
  if (apiVersion) return groupOf({ apiVersion }) === 'kustomize.config.k8s.io';
  if (body.kind) return body.kind === 'Kustomization';
  return /^kustomization(\.ya?ml)?$/i.test(basename(file)) || Array.isArray(body.resources ?? body.bases);
}

function kustomization(file: string): Remark {
  const advice = `Pipe \`kubectl kustomize ${dirname(file)}\` in, with - as the file`;
  return { severity: 'warning', message: `is a kustomization, whose resources and patches were not read. ${advice}` };
}

function notAnObject(file: string, body: unknown, kind: string | undefined): Remark {
  if (/^(Chart|values)\.ya?ml$/.test(basename(file)))
    return error(undefined, `belongs to a Helm chart. Pipe \`helm template ${dirname(file)}\` in, with - as the file`);
  return isRecord(body)
    ? error(kind ? 'apiVersion' : 'kind', 'is missing')
    : error(undefined, 'is not a Kubernetes object');
}
