// Finds every hash in a snapshot that a secret may have gone into, and puts others in their place.
import { Prefix } from '../../api/names.js';
import { isRecord } from '../../objects/compare.js';
import { TURTLES_COMMAND } from '../distros/rke2/compare.js';

/** After an `@`, it is an image's. */
const DIGEST = /(?<=(?<!@)sha256:)[0-9a-f]{64}/g;
/** A stamp, a ticket, or a short name for some tickets. No part of a name or of a UID. */
const OURS = /(?<![\w-])(?:[0-9a-f]{32}|[0-9a-f]{12}|[0-9a-f]{8})(?![\w-])/g;
/** What kustomize adds to the name of a Secret that it has generated is a hash of the data. */
const SUFFIX = /(?<=-)[2456789bcdfghkmt]{10}$/g;
const CHECKSUM_LABEL = /hash|checksum|digest|sha\d|md5/i;
const WORD = /[0-9a-z]+/g;
const NAMING = ['name', 'namespace', 'uid', 'id', 'failureDomain'];

export function hashesIn(root: unknown): Set<string> {
  const [hashes, guessed, names] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const collect = (into: Set<string>, text: string, pattern: RegExp): void => {
    for (const word of text.match(pattern) ?? []) into.add(word);
  };
  for (const [text, path] of textsIn(root, [])) {
    const [key = '', parent = ''] = path.toReversed();
    collect(hashes, text, DIGEST);
    if (NAMING.includes(key)) collect(names, text, WORD);
    if (key === 'name' && /secret/i.test(parent)) collect(hashes, text, SUFFIX);
    if (isOurs(key) || ['message', 'error', 'ticket', 'change', 'stamp', 'digest'].includes(key))
      collect(guessed, text, OURS);
    if (/^(labels|matchLabels)$/.test(parent))
      collect(guessed, text, CHECKSUM_LABEL.test(key) ? /^[0-9a-f]{8,}$/g : /^[0-9a-f]{32,}$/g);
  }
  for (const word of guessed) if (!names.has(word)) hashes.add(word);
  // The planner looks for this one, which is of a command that Rancher publishes.
  for (const word of TURTLES_COMMAND.match(DIGEST) ?? []) hashes.delete(word);
  return hashes;
}

/** Wherever one stands, such as in a message or in a record's JSON. */
export function replacing<T>(value: T, hashes: Set<string>, replace: (hash: string) => string): T {
  const replaced = (one: unknown): unknown => {
    if (typeof one === 'string') return one.replace(WORD, (word) => (hashes.has(word) ? replace(word) : word));
    if (Array.isArray(one)) return one.map(replaced);
    return isRecord(one) ? Object.fromEntries(Object.entries(one).map(([key, item]) => [key, replaced(item)])) : one;
  };
  return replaced(value) as T;
}

export function isOurs(annotation: string): boolean {
  return ['quorate.dev/', ...Object.values(Prefix)].some((prefix) => annotation.startsWith(prefix));
}

function* textsIn(value: unknown, path: string[]): Generator<[text: string, path: string[]]> {
  if (typeof value === 'string') yield [value, path];
  else if (Array.isArray(value)) for (const item of value) yield* textsIn(item, path);
  else if (isRecord(value)) for (const [key, item] of Object.entries(value)) yield* textsIn(item, [...path, key]);
}
