import { LARGEST_OBJECT, Meter } from './limits.js';

const [OPEN, CLOSE, QUOTE, BACKSLASH] = Buffer.from('{}"\\');

/** The JSON objects in a body. A watch is not bound to one a line, and upstream's in-memory provider indents them. */
export async function* objectsOf<T>(body: AsyncIterable<Buffer>): AsyncGenerator<T> {
  const endIn = objectEnds();
  const newMeter = (): Meter => new Meter('a watch event', LARGEST_OBJECT);
  let [pieces, meter]: [Buffer[], Meter] = [[], newMeter()];
  for await (let rest of body) {
    while (rest.length > 0) {
      const end = endIn(rest);
      const piece = rest.subarray(0, end);
      meter.count(piece);
      pieces.push(piece);
      if (end === undefined) break;
      const text = Buffer.concat(pieces).toString();
      [pieces, meter, rest] = [[], newMeter(), rest.subarray(end)];
      yield JSON.parse(text);
    }
  }
  if (Buffer.concat(pieces).toString().trim()) throw new SyntaxError('the body ends inside an object');
}

/** Takes the bytes in order, each once, and says where in them an outermost object ends. */
function objectEnds(): (bytes: Buffer) => number | undefined {
  let [depth, quoted, escaped] = [0, false, false];
  return (bytes) => {
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at];
      if (escaped) escaped = false;
      else if (byte === QUOTE) quoted = !quoted;
      else if (quoted) escaped = byte === BACKSLASH;
      else if (byte === OPEN) depth++;
      else if (byte === CLOSE && --depth <= 0) return at + 1;
    }
    return undefined;
  };
}
