import { z } from 'zod';

type JsonSchema = z.core.JSONSchema.JSONSchema;
type OpenApi = Record<string, unknown>;

const ANYTHING = { 'x-kubernetes-preserve-unknown-fields': true };
const SHARED_KEYWORDS = [
  ...['type', 'description', 'nullable', 'enum', 'required', 'pattern', 'minLength', 'maxLength'],
  ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'minItems', 'maxItems'],
  'x-kubernetes-validations',
];

/** A kind's schema in the form that a CRD demands: each field has one type, and says whether it keeps unknown keys. */
export function structuralSchema(schema: z.ZodType, longestName?: number): OpenApi {
  const root = z.toJSONSchema(schema, { target: 'openapi-3.0' });
  // The API server has its own rules for metadata, and takes others only for the name.
  const properties = longestName ? { name: { type: 'string', maxLength: longestName } as const } : undefined;
  const metadata = { type: 'object', ...(properties && { properties }) } as const;
  return structural({ ...root, properties: { ...root.properties, metadata } });
}

function structural(schema: JsonSchema | boolean): OpenApi {
  if (typeof schema === 'boolean') return ANYTHING;
  if (!schema.type) {
    const types = schema.anyOf?.map(({ type }) => type).sort();
    return types?.join() === 'integer,string' ? { 'x-kubernetes-int-or-string': true } : ANYTHING;
  }
  const node = Object.fromEntries(Object.entries(schema).filter(([keyword]) => SHARED_KEYWORDS.includes(keyword)));
  // zod spells out what these formats mean, which would fill a screen of `kubectl explain` and of each refusal.
  if (schema.format === 'date-time') return { ...node, pattern: undefined, format: 'date-time' };
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;

  const { items, properties, additionalProperties: others } = schema;
  if (items) node.items = Array.isArray(items) ? ANYTHING : structural(items);
  if (properties)
    node.properties = Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, structural(field)]));
  if (!others) return node;
  const isMap = !properties && Object.keys(others).length > 0;
  return isMap ? { ...node, additionalProperties: structural(others) } : { ...node, ...ANYTHING };
}
