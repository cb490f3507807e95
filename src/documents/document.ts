export type Path = (string | number)[];

/** A key that a map has twice. The value is the later one's, as it is to kubectl. */
export interface RepeatedKey {
  path: Path;
  lines: [first: number, again: number];
}

export interface Document {
  value: unknown;
  repeated: RepeatedKey[];
}

/** More would only repeat the cause. */
export const MAX_REPEATED = 20;

export function fieldOf(path: Path): string {
  return path.map((key, at) => (typeof key === 'number' ? `[${key}]` : `${at > 0 ? '.' : ''}${key}`)).join('');
}

export function repetition({ lines: [first, again] }: RepeatedKey): string {
  return `is used twice, ${first === again ? `on line ${first}` : `on lines ${first} and ${again}`}`;
}

/** Text that cannot be parsed, with as much of its place as had been read. It quotes no value. */
export class Malformed extends Error {
  constructor(
    message: string,
    readonly place: { object?: string; field?: string },
  ) {
    super(message);
  }
}
