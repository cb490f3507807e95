import { error, type Remark, valueAt } from '../distros/fields.js';
import { isRecord } from '../plan/compare.js';

/** An object as a file has it. Only its kind and API version are known to be there. */
export interface Manifest {
  file: string;
  apiVersion: string;
  kind: string;
  name?: string;
  namespace?: string;
  body: Record<string, unknown>;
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

export function about(manifest: Manifest, remarks: Remark[]): Finding[] {
  return remarks.map((remark) => ({ file: manifest.file, object: labelOf(manifest), ...remark }));
}

/** The objects in a file's documents, with lists opened. */
export function objectsIn(file: string, documents: unknown[]): { manifests: Manifest[]; findings: Finding[] } {
  const manifests: Manifest[] = [];
  const findings: Finding[] = [];
  const visit = (body: unknown, object: string, implied: { apiVersion?: string; kind?: string }): void => {
    const kind = textAt(body, 'kind') ?? implied.kind;
    const apiVersion = textAt(body, 'apiVersion') ?? implied.apiVersion;
    const items = isRecord(body) && kind?.endsWith('List') ? body.items : body;
    if (Array.isArray(items)) {
      // The items of a list of one kind may leave that kind out.
      const itemKind = kind?.replace(/List$/, '');
      for (const [index, item] of items.entries())
        visit(item, `${object}, item ${index + 1}`, itemKind ? { apiVersion, kind: itemKind } : {});
    } else if (isRecord(body) && kind && apiVersion) {
      const [name, namespace] = [textAt(body, 'metadata.name'), textAt(body, 'metadata.namespace')];
      manifests.push({ file, apiVersion, kind, name, namespace, body });
    } else {
      const missing = isRecord(body) ? error(kind ? 'apiVersion' : 'kind', 'is missing') : undefined;
      findings.push({ file, object, ...(missing ?? error(undefined, 'is not a Kubernetes object')) });
    }
  };
  for (const [index, document] of documents.entries()) visit(document, `document ${index + 1}`, {});
  return { manifests, findings };
}
