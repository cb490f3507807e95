// Temporal refuses a workflow task that names an unknown search attribute, and each retry would name it again.
import { defineSearchAttributeKey, type SearchAttributeKey } from '@temporalio/common';
import {
  type ContinueAsNewOptions,
  proxyLocalActivities,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type { LocalActivities } from '../../src/api/temporal/messages.js';
import { Attribute } from '../../src/api/temporal/standing.js';

type Name = keyof typeof Attribute;

const NAMES = Object.keys(Attribute) as Name[];
/** Of a Keyword in Temporal's SQL schemas. */
const LONGEST = 255;

// A local activity's result is recorded with the commands that follow it, so it is lost with them and asked anew.
const worker = proxyLocalActivities<LocalActivities>({ startToCloseTimeout: '2s', retry: { maximumAttempts: 1 } });

export function isIndexed(name: Name): boolean {
  return workflowInfo().typedSearchAttributes.get(keyOf(name)) !== undefined;
}

export async function index(values: Partial<Record<Name, string>>): Promise<void> {
  const { typedSearchAttributes } = workflowInfo();
  const changes = NAMES.map((name) => ({ key: keyOf(name), value: values[name]?.slice(0, LONGEST) ?? '' })).filter(
    ({ key, value }) => value !== '' && typedSearchAttributes.get(key) !== value,
  );
  if (changes.length === 0) return;
  const unknown = await unknownToTemporal();
  const accepted = changes.filter(({ key }) => !unknown.includes(key.name));
  if (accepted.length > 0) upsertSearchAttributes(accepted);
}

/** Without these options, the next run would get all of this one's search attributes. */
export async function handedOn(): Promise<ContinueAsNewOptions> {
  const unknown = await unknownToTemporal();
  if (unknown.length === 0) return {};
  const { typedSearchAttributes } = workflowInfo();
  const kept = NAMES.map(keyOf)
    .filter(({ name }) => !unknown.includes(name))
    .map((key) => ({ key, value: typedSearchAttributes.get(key) ?? '' }));
  return { typedSearchAttributes: kept.filter(({ value }) => value !== '') };
}

async function unknownToTemporal(): Promise<string[]> {
  const known = await worker.searchAttributes().catch((): string[] => []);
  return Object.values(Attribute).filter((name) => !known.includes(name));
}

function keyOf(name: Name): SearchAttributeKey<'KEYWORD'> {
  return defineSearchAttributeKey(Attribute[name], 'KEYWORD');
}
