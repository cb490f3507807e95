// js-yaml builds no syntax tree, so a large List fits in memory. Its listener is where limits and places are kept.
import { loadAll, type Schema, type State, YAMLException } from 'js-yaml';
import { isRecord } from '../objects/compare.js';
import { type Document, fieldOf, MAX_REPEATED, Malformed, type Path, type RepeatedKey } from './document.js';
import {
  type Budget,
  count,
  type Keys,
  LimitError,
  MAX_DEPTH,
  MAX_KEYS,
  MAX_OBJECTS,
  type Spent,
  tooDeep,
  tooMany,
} from './limits.js';
import { mistakeIn } from './slips.js';
import { unrendered } from './templates.js';

/** The parser joins a value from a piece for each line and each escape, and no listener hears of those. */
const MAX_PIECES = 2_500_000;

/** A node that is being read, with what the budget had spent before it. */
interface Frame extends Spent {
  start: number;
  /** Where its first child starts. */
  inside?: number;
  children: number;
  keys?: Keys;
  /** The key whose value is being read. */
  key?: string;
  /** The keys that stand for its `<<`. */
  merges?: string[];
  kind?: unknown;
  metadata?: unknown;
}

export function yamlDocuments(text: string, firstLine: number, schema: Schema, budget: Budget): Document[] {
  refuseTooManyPieces(text);
  const reader = new Reader(firstLine, budget);
  // The reader stops at DEEPEST, and a level can be two nodes.
  const options = { schema, json: true, maxDepth: 4 * MAX_DEPTH };
  try {
    // kubectl parses each document apart, so each may have its own byte order mark, as after `cat *.yaml`.
    loadAll(text.replace(/^\uFEFF+/gm, '').replace(/^---#/gm, '--- #'), null, {
      ...options,
      listener: (event, state) => (event === 'open' ? reader.open(state) : reader.close(state)),
    });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // What follows a quote or a colon is copied from the file, and may be secret.
    const reason = error.reason.replace(/ ".*| !<.*|: .*/s, '');
    const { buffer, position, line } = error.mark;
    // The parser adds a line break to a file that was cut short, and stops behind it.
    const isBeyond = position >= buffer.length && !/[\r\n]$/.test(text);
    throw isBeyond
      ? reader.malformed(buffer, buffer.length - 1, line - 1, reason)
      : reader.malformed(buffer, position, line, reason);
  }
  return reader.documents;
}

function refuseTooManyPieces(text: string): void {
  let pieces = 0;
  for (const breaks = /\r\n?|[\n\\]|''/g; breaks.test(text); )
    if (++pieces > MAX_PIECES)
      throw new LimitError(`it has more than the limit of ${count(MAX_PIECES)} lines and escapes`);
}

class Reader {
  readonly documents: Document[] = [];
  private readonly frames: Frame[] = [];
  private readonly anchored = new Map<unknown, Spent>();
  private repeated: RepeatedKey[] = [];
  /** The value of the node that was closed last. */
  private last: unknown;

  constructor(
    private readonly firstLine: number,
    private readonly budget: Budget,
  ) {}

  open(state: State): void {
    const { input, position } = state;
    const parent = this.frames.at(-1);
    if (parent) parent.inside ??= position;
    if (input[position] === '{' && input[position - 1] === '{')
      this.refuse(state, 'a value that starts with {{ needs quotes');
    const { values, characters, overhead } = this.budget;
    if (this.frames.push({ start: position, values, characters, overhead, children: 0 }) > 2 * MAX_DEPTH + 2)
      throw tooDeep();
  }

  close(state: State): void {
    const frame = this.frames.pop() as Frame;
    const parent = this.frames.at(-1);
    const isKey = parent !== undefined && parent.key === undefined && colonFollows(state);
    if (frame.merges && isRecord(state.result)) this.merge(state, frame);
    this.account(state, frame, isKey);
    if (!parent) {
      if (this.documents.push({ value: state.result, repeated: this.repeated }) > MAX_OBJECTS) throw tooMany();
      this.repeated = [];
      this.anchored.clear();
    } else if (isKey) this.takeKey(state, parent);
    else {
      if (parent.key === 'kind' || parent.key === 'metadata') parent[parent.key] = state.result;
      parent.key = undefined;
      parent.children++;
    }
  }

  private account(state: State & { anchor?: string | null }, frame: Frame, isKey: boolean): void {
    const { result } = state;
    const isCollection = typeof result === 'object' && result !== null;
    // The parser reads a value as a possible key first, and then hands it on through a second node.
    const handsOn =
      frame.children === 1 && !frame.keys && (!isCollection || state.kind === null || this.last === result);
    this.last = result;
    if (handsOn) {
      if (!state.anchor) return;
    } else if (isCollection && state.kind === null) {
      const size = this.anchored.get(result) ?? this.refuse(state, 'an alias stands inside its own anchor');
      this.budget.spend(size.values, size.characters, size.overhead);
      // Each use is edited apart later on.
      this.last = state.result = structuredClone(result);
    } else {
      this.budget.spend(isKey ? 0 : 1, typeof result === 'string' ? result.length : 0);
      // This makes V8 join the pieces and free them.
      if (typeof result === 'string') Number(result);
      // A list that grew item by item has room for sixteen more. An anchor has to keep the very list.
      if (Array.isArray(result) && !state.anchor) this.last = state.result = result.slice();
    }
    if (isCollection && state.anchor) {
      this.anchored.set(result, this.budget.spentSince(frame));
      if (this.anchored.size > MAX_KEYS)
        throw new LimitError(`a document has more than the limit of ${count(MAX_KEYS)} anchors`);
    }
  }

  private takeKey(state: State, parent: Frame): void {
    if (typeof state.result === 'object' && state.result !== null) this.refuse(state, 'a key must be text');
    parent.keys ??= { lines: new Map(), layout: 0 };
    if (state.result === '<<' && !/['"]/.test(state.input[state.position - 1] ?? '')) {
      parent.merges ??= [];
      // No file has a NUL, so each of several merges keeps a key of its own.
      state.result = `\0${parent.merges.length}`;
      parent.merges.push(state.result);
    }
    const [key, line] = [String(state.result), this.firstLine + state.line];
    const first = parent.keys.lines.get(key);
    parent.key = key;
    if (first === undefined) this.budget.addKey(parent.keys, key, line);
    else if (this.repeated.length < MAX_REPEATED && !this.isFlowSequence(state.input, parent))
      this.repeated.push({ path: this.path(state.input), lines: [first, line] });
  }

  /** In kubectl a merge overrides the keys above it, where the YAML standard has it yield to them. */
  private merge(state: State, { keys, merges = [] }: Frame): void {
    const map: Record<string, unknown> = state.result;
    const entries = [...(keys?.lines.keys() ?? [])].flatMap((key) => {
      if (!key.startsWith('\0')) return [[key, map[key]] as const];
      const sources = [map[key]].flat().reverse();
      return sources.every(isRecord)
        ? sources.flatMap(Object.entries)
        : this.refuse(state, '<< takes a map or a list of maps');
    });
    for (const key of merges) delete map[key];
    for (const [key, value] of entries)
      Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
  }

  /** The sign before a frame's first child: `-` or `[` for a list. */
  private opening(input: string, { start, inside = start }: Frame): string {
    return input
      .slice(Math.max(start, inside - 1000), inside)
      .replace(/#.*/g, '')
      .trimEnd()
      .slice(-1);
  }

  private isFlowSequence(input: string, frame: Frame): boolean {
    return this.opening(input, frame) === '[';
  }

  private path(input: string, from = 0): Path {
    return this.frames.slice(from).flatMap((frame): Path => {
      if (frame.key !== undefined) return [frame.key.startsWith('\0') ? '<<' : frame.key];
      return /[-[]/.test(this.opening(input, frame)) ? [frame.children] : [];
    });
  }

  private refuse({ input, position, line }: State, reason: string): never {
    throw this.malformed(input, position, line, reason);
  }

  malformed(input: string, position: number, line: number, reason: string): Malformed {
    const at = this.frames.findIndex(({ kind }) => typeof kind === 'string' && !kind.endsWith('List'));
    const { kind, metadata } = this.frames[at] ?? {};
    const { namespace, name } = isRecord(metadata) ? metadata : {};
    const names = [namespace, name].filter((part) => typeof part === 'string').join('/');
    const start = input.lastIndexOf('\n', position - 1) + 1;
    const [text = ''] = input.slice(start, start + 1000).split('\n');
    const above = input
      .slice(Math.max(start - 1000, 0), start)
      .split('\n')
      .slice(-3)
      .join('\n');
    const mistake = mistakeIn(above + text);
    const message = `${reason} at line ${this.firstLine + line}, column ${position - start + 1}${mistake ? `. There or just above, ${mistake}` : ''}`;
    const template = unrendered(text);
    return new Malformed(template ? `line ${this.firstLine + line} ${template}` : message, {
      object: kind ? `${kind} ${names}`.trim() : undefined,
      field: fieldOf(this.path(input, Math.max(at, 0))) || undefined,
    });
  }
}

function colonFollows({ input, position }: State): boolean {
  let at = position;
  while (input[at] === ' ' || input[at] === '\t') at++;
  return input[at] === ':';
}
