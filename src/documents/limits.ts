// What keeps any input within a heap of 400 MB and a few seconds. docs/cli.md lists them.

export const MAX_BYTES = 32 * 2 ** 20;
export const MAX_DEPTH = 64;
export const MAX_KEYS = 100_000;
/** Of documents, and of objects in a file's Lists. */
export const MAX_OBJECTS = 500_000;
/** 32 MiB of real objects are under two million. */
const MAX_VALUES = 3_000_000;
/** Of all files together, and of their keys and values with aliases expanded. */
const MAX_CHARACTERS = 48 * 2 ** 20;
/** Of the estimate below, which stops input that is near several limits at once. */
const MAX_MEMORY = 272 * 2 ** 20;

/** About what V8 takes, in bytes. */
const SIZE = { value: 64, object: 200, layout: 250, copiedKey: 24, hashedKey: 72, index: 150, slot: 12 };
/** A map's keys move to a hash table at the first of these at the earliest, and at the second at the latest. */
const HASHED_FROM = [12, 128] as const;
/** A map with a number for a key gets an array that reaches it, unless that takes more slots than this. */
const MAX_SLOTS = 1024;

export const mebibytes = (bytes: number): string => `${bytes / 2 ** 20} MiB`;
export const count = (amount: number): string => amount.toLocaleString('en-US');

export class LimitError extends Error {}

export const tooDeep = (): LimitError => new LimitError(`it is nested deeper than the limit of ${MAX_DEPTH} levels`);
const tooWide = (): LimitError => new LimitError(`a map has more than the limit of ${count(MAX_KEYS)} keys`);
export const tooMany = (): LimitError => new LimitError(`it has more than the limit of ${count(MAX_OBJECTS)} objects`);

/** The keys that a map has so far. */
export interface Keys {
  lines: Map<string, number>;
  /** Maps with the same keys in the same order share one. */
  layout: number;
}

export type Spent = Pick<Budget, 'values' | 'characters' | 'overhead'>;

/** What has been parsed so far. Files that are held in memory together share one. */
export class Budget {
  values = 0;
  characters = 0;
  /** The bytes that keys and objects take beyond their text. */
  overhead = 0;
  private held = 0;
  private characterBytes = 1;
  private readonly layouts = new Map<string, number>();

  constructor(private readonly maxValues = MAX_VALUES) {}

  /** Values are slices of their file's text, which stays in memory with them. */
  hold(text: string): void {
    this.held += text.length;
    if (/[\u0100-\uFFFF]/.test(text)) this.characterBytes = 2;
    if (this.held > MAX_CHARACTERS)
      throw new LimitError(`the files together are larger than the limit of ${mebibytes(MAX_CHARACTERS)}`);
  }

  /** Adds a key that the map does not have yet. */
  addKey(keys: Keys, key: string, line: number): void {
    const { size } = keys.lines.set(key, line);
    if (size > MAX_KEYS) throw tooWide();
    let bytes = size > HASHED_FROM[0] ? SIZE.hashedKey : 0;
    if (/^\d+$/.test(key)) bytes += SIZE.index + SIZE.slot * Math.min(Number(key), MAX_SLOTS);
    else if (size <= HASHED_FROM[1]) {
      const name = `${keys.layout} ${key}`;
      const known = this.layouts.get(name);
      keys.layout = known ?? this.layouts.set(name, this.layouts.size + 1).size;
      if (!known) bytes += SIZE.layout + SIZE.copiedKey * size;
    }
    if (bytes > 0) this.spend(0, 0, bytes);
  }

  /** A Kubernetes object, which gets a record of its own. */
  addObject(): void {
    this.spend(0, 0, SIZE.object);
  }

  spend(values: number, characters: number, overhead = 0): void {
    this.values += values;
    this.characters += characters;
    this.overhead += overhead;
    const memory = (this.held + this.characters) * this.characterBytes + this.values * SIZE.value + this.overhead;
    const limit =
      (this.values > this.maxValues && `${count(this.maxValues)} values`) ||
      (this.characters > MAX_CHARACTERS && `${mebibytes(MAX_CHARACTERS)} of text`) ||
      (memory > MAX_MEMORY && `${mebibytes(MAX_MEMORY)} in memory`);
    if (limit) throw new LimitError(`the input holds more than the limit of ${limit}, with aliases expanded`);
  }

  spentSince(before: Spent): Spent {
    return {
      values: this.values - before.values,
      characters: this.characters - before.characters,
      overhead: this.overhead - before.overhead,
    };
  }
}
