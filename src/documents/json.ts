import { type Document, MAX_REPEATED, type RepeatedKey } from './document.js';
import { type Budget, type Keys, MAX_DEPTH, MAX_OBJECTS, tooDeep, tooMany } from './limits.js';

export interface Position {
  offset: number;
  line: number;
}

/** The JSON objects and arrays in a row at the start of a text, and where they end. */
export function leadingJson(text: string, budget: Budget): { documents: Document[]; end: Position } {
  const documents: Document[] = [];
  const opening = /[ \t\r\n]*[{[]/y;
  let end = { offset: 0, line: 1 };
  for (;;) {
    opening.lastIndex = end.offset;
    const extent = opening.test(text) ? measure(text, end, budget) : undefined;
    if (!extent) return { documents, end };
    budget.spend(extent.values, extent.characters);
    try {
      documents.push({ value: JSON.parse(text.slice(end.offset, extent.end.offset)), repeated: extent.repeated });
    } catch {
      // YAML may begin with a bracket too, and its parser can say where a fault is.
      budget.spend(-extent.values, -extent.characters);
      return { documents, end };
    }
    if (documents.length > MAX_OBJECTS) throw tooMany();
    end = extent.end;
  }
}

interface Extent {
  end: Position;
  values: number;
  /** Of its texts, without the keys. */
  characters: number;
  repeated: RepeatedKey[];
}

/** What JSON.parse does not tell: where a value ends, how large it would be, and which keys it would drop. */
function measure(text: string, { offset, line }: Position, budget: Budget): Extent | undefined {
  const open: { at: string | number; keys?: Keys }[] = [];
  const repeated: RepeatedKey[] = [];
  let [values, characters, quoted, unquoted] = [0, 0, 0, 0];
  for (let at = offset; at < text.length; at++) {
    const sign = text[at];
    if (sign === ' ') continue;
    const inner = open[open.length - 1];
    if (sign === '\n') line++;
    else if (sign === '"') {
      quoted = at + 1;
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
      unquoted = at;
      characters += unquoted - quoted;
    } else if (sign === '{' || sign === '[') {
      values++;
      if (open.push({ at: 0 }) > MAX_DEPTH) throw tooDeep();
    } else if (sign === '}' || sign === ']') {
      open.pop();
      // An empty one has no first value.
      if (inner && /[{[]/.test(text[at - 1] ?? '')) values--;
      if (open.length === 0) return { end: { offset: at + 1, line }, values: values + 1, characters, repeated };
    } else if (sign === ',' && inner) {
      values++;
      if (typeof inner.at === 'number') inner.at++;
    } else if (sign === ':' && inner) {
      inner.at = text.slice(quoted, unquoted);
      characters -= inner.at.length;
      inner.keys ??= { lines: new Map(), layout: 0 };
      const first = inner.keys.lines.get(inner.at);
      if (first === undefined) budget.addKey(inner.keys, inner.at, line);
      else if (repeated.length < MAX_REPEATED)
        repeated.push({ path: open.map((each) => each.at), lines: [first, line] });
    }
  }
  return undefined;
}
