// What keeps any input within a heap of 400 MB and a few seconds. docs/check.md lists them.

export const MOST_BYTES = 32 * 2 ** 20;
export const DEEPEST = 64;
export const MOST_KEYS = 100_000;
/** Of documents, and of objects in a file's Lists. */
export const MOST_OBJECTS = 500_000;
const MOST_NAMES = 500_000;
/** 32 MiB of real objects are under two million. */
const MOST_VALUES = 3_000_000;
/** Of all files together, and of their keys and values with aliases expanded. */
const MOST_CHARACTERS = 48 * 2 ** 20;

export const mebibytes = (bytes: number): string => `${bytes / 2 ** 20} MiB`;
export const count = (amount: number): string => amount.toLocaleString('en-US');

export class LimitError extends Error {}

export const tooDeep = (): LimitError => new LimitError(`it is nested deeper than the limit of ${DEEPEST} levels`);
export const tooWide = (): LimitError => new LimitError(`a map has more than the limit of ${count(MOST_KEYS)} keys`);
export const tooMany = (): LimitError => new LimitError(`it has more than the limit of ${count(MOST_OBJECTS)} objects`);

/** What has been parsed so far. Files that are held in memory together share one. */
export class Budget {
  values = 0;
  characters = 0;
  private held = 0;
  private readonly keys = new Set<string>();

  constructor(private readonly mostValues = MOST_VALUES) {}

  /** Values are slices of their file's text, which stays in memory with them. */
  hold(text: string): void {
    this.held += text.length;
    if (this.held > MOST_CHARACTERS)
      throw new LimitError(`the files together are larger than the limit of ${mebibytes(MOST_CHARACTERS)}`);
  }

  /** A map with a key that no other has takes several times the memory. */
  name(key: string): void {
    if (this.keys.add(key).size > MOST_NAMES)
      throw new LimitError(`the input holds more than the limit of ${count(MOST_NAMES)} different keys`);
  }

  spend(values: number, characters: number): void {
    this.values += values;
    this.characters += characters;
    const limit =
      (this.values > this.mostValues && `${count(this.mostValues)} values`) ||
      (this.characters > MOST_CHARACTERS && `${mebibytes(MOST_CHARACTERS)} of text`);
    if (limit) throw new LimitError(`the input holds more than the limit of ${limit}, with aliases expanded`);
  }
}
