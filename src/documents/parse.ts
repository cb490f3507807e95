import { isRecord } from '../objects/compare.js';
import type { Document } from './document.js';
import { leadingJson } from './json.js';
import { Budget, MAX_DEPTH, tooDeep } from './limits.js';
import { yamlDocuments } from './yaml.js';
import { KUBECTL } from './yaml-scalars.js';

/** The documents that are not empty, as kubectl finds them: JSON values in a row, and after those YAML. */
export function parseDocuments(text: string, budget = new Budget(), scalars = KUBECTL): Document[] {
  const { documents: json, end } = leadingJson(text, budget);
  const documents = json.concat(yamlDocuments(text.slice(end.offset), end.line, scalars, budget));
  for (const { value } of documents) dropNulls(value, MAX_DEPTH);
  return documents.filter(({ value }) => value !== null);
}

/** A null field is an absent one, as it is to Kubernetes. */
function dropNulls(value: unknown, levels: number): void {
  if (typeof value !== 'object' || value === null) return;
  if (levels === 0) throw tooDeep();
  if (Array.isArray(value)) for (const item of value) dropNulls(item, levels - 1);
  else if (isRecord(value))
    for (const key in value) {
      if (value[key] === null) delete value[key];
      else dropNulls(value[key], levels - 1);
    }
}
