import type { Readable } from 'node:stream';

/** A whole string, a string that the text cuts short, or a brace. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*(?:(")|\\?$)|[{}]/gs;

/** The JSON objects in a body. A watch is not bound to one a line, and upstream's in-memory provider indents them. */
export async function* objectsOf<T>(body: Readable): AsyncGenerator<T> {
  let rest = '';
  let scanned = 0;
  let depth = 0;
  for await (const chunk of body.setEncoding('utf8')) {
    rest += chunk;
    for (;;) {
      TOKEN.lastIndex = scanned;
      const [token, closed] = TOKEN.exec(rest) ?? [];
      if (!token || (token.startsWith('"') && !closed)) break;
      scanned = TOKEN.lastIndex;
      if (token === '{') depth++;
      if (token !== '}' || --depth > 0) continue;
      yield JSON.parse(rest.slice(0, scanned));
      [rest, scanned] = [rest.slice(scanned), 0];
    }
  }
  if (rest.trim()) throw new SyntaxError('the body ends inside an object');
}
