// What a rollout changes, as an approver is shown it. The planner has only digests of what may be secret.
import type { ShownChange } from '../../../api/records.js';
import { type FieldChange, isRecord, nameOf, valueChanges } from '../../../objects/compare.js';
import { timestamp } from '../../../objects/conditions.js';
import { addOnSummary } from '../../model/due-change.js';
import type { ControlPlaneState } from '../../model/model.js';
import { specDifferences } from '../../model/up-to-date.js';

const MAX_CHANGES = 40;
const MAX_LENGTH = 160;
const ROLLOUT_AFTER = 'spec.rollout.after';
const ADD_ON = 'CoreDNS';

/** Of every outdated Machine. `stored` stands in for what cannot be read now. */
export function shownChanges(s: ControlPlaneState, stored: ShownChange[] = []): ShownChange[] {
  const results = s.outdated.map((replica) => ({ replica, ...s.upToDate.get(replica) }));
  const ofSpec = results.flatMap(({ replica, changed }) => (changed?.length ? specDifferences(s, replica) : []));
  const asked = results.some(({ outdated }) => outdated?.includes(ROLLOUT_AFTER));
  const addOn = addOnSummary(s) ?? stored.find(({ field }) => field === ADD_ON)?.to;
  const all = [
    ...ofSpec.flatMap(byItem).map(({ field, named = field, from, to }) => ({
      field: shown(named) ?? field,
      from: shown(from),
      to: shown(to),
    })),
    ...(asked ? [{ field: ROLLOUT_AFTER, to: timestamp(s.desired.rolloutAfter ?? s.now) }] : []),
    ...(addOn ? [{ field: ADD_ON, to: addOn }] : []),
  ];
  const texts = [...new Set(all.map((change) => JSON.stringify(change)))];
  const more = texts.length > MAX_CHANGES ? [{ field: `${texts.length - MAX_CHANGES} more fields` }] : [];
  return [...texts.slice(0, MAX_CHANGES).map((text): ShownChange => JSON.parse(text)), ...more];
}

/** A list of arguments, files or volumes that has grown or shrunk shows only the items that differ. */
function byItem(change: FieldChange): FieldChange[] {
  const [from, to] = [byName(change.from), byName(change.to)];
  if (!from || !to) return [change];
  return [...new Set([...to.keys(), ...from.keys()])].flatMap((name) =>
    valueChanges(to.get(name), from.get(name), `${change.named ?? change.field}[${name}]`),
  );
}

function byName(list: unknown = []): Map<string, unknown> | undefined {
  if (!Array.isArray(list) || !list.every(isRecord)) return undefined;
  const items = new Map(
    list.map(({ name, path, ...rest }) => [nameOf({ name, path }) ?? '', name ? { path, ...rest } : rest]),
  );
  const isWhole =
    items.size === list.length &&
    [...items.values()].every((item) => Object.values(item).some((value) => value !== undefined));
  return isWhole && !items.has('') ? items : undefined;
}

function shown(value: unknown): string | undefined {
  if (value === undefined || value === '') return undefined;
  const whole = typeof value === 'string' ? value : JSON.stringify(value);
  const text = whole.replace(/(?<!@)sha256:[0-9a-f]{64}/g, '(hidden)');
  return text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}...` : text;
}
