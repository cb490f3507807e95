import type { KubeObject } from '../api/meta.js';
import { declared } from '../control-plane/forecast/apply.js';
import { canonical, type FieldChange, valueChanges } from '../objects/compare.js';

/** Only the fields that `shown` matches get their values, since any other may be secret. */
export function changesBetween(before: KubeObject, after: KubeObject, shown?: RegExp): FieldChange[] {
  return valueChanges(canonical(declared(after)), canonical(declared(before)), '').map(({ field: path, from, to }) => {
    const field = path.slice(1);
    return shown?.test(field) ? { field, from, to } : { field };
  });
}
