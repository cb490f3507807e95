// A webhook or a validation rule words its refusal as it likes, and may quote any part of the object, in any form.

/** What Quorate shows of an object anyway. */
const PUBLIC = new Set(
  'apiVersion apiGroup kind name namespace uid resourceVersion labels ownerReferences managedFields version status'.split(
    ' ',
  ),
);
const DENIAL =
  /^.*?(admission webhook "[\w.-]+" denied the request|ValidatingAdmissionPolicy '[\w.-]+' with binding '[\w.-]+' denied request)/;
const WORD = /[\p{L}\p{N}]+/gu;
const BASE64 = /[A-Za-z0-9+/]{8,}/g;
/** Shorter words are the grammar of any sentence. */
const SHORTEST = 4;
/** This many characters in a row give a word away, even when the rest of it has been cut off. */
const TELLING = 8;
/** Each word is looked for in all of the object, and either may be a megabyte long. */
const MAX_LENGTH = 2_000;
const HIDDEN = '***';

export function isAdmissionDenial(message: string): boolean {
  return DENIAL.test(message);
}

/** The message without what it repeats of the objects' values. Without the objects, only who refused is left. */
export function unquoted(whole: string, objects: unknown[] | undefined): string {
  const message =
    whole.length > MAX_LENGTH ? `${whole.slice(0, Math.max(0, whole.lastIndexOf(' ', MAX_LENGTH)))} ...` : whole;
  const [denial = ''] = message.match(DENIAL) ?? [];
  if (!objects) return `${denial || 'the request was refused'} (its reason is left out, since it may quote a secret)`;
  const keys = new Set<string>();
  const values: string[] = [];
  JSON.stringify(objects, (key, value: unknown) => {
    keys.add(key);
    if (PUBLIC.has(key) && typeof value === 'string') keys.add(value);
    if (PUBLIC.has(key)) return undefined;
    if (typeof value === 'string') values.push(value, ...decodings(value, [0]));
    return value;
  });

  const all = values.join('\n');
  const words = new Set(all.match(WORD));
  const own = new Set([...keys].join('\n').match(WORD));
  const isQuoted = (word: string): boolean =>
    !own.has(word) && ((word.length >= SHORTEST && words.has(word)) || runsOf(word).some((run) => all.includes(run)));
  const isEncoded = (text: string): boolean =>
    decodings(text, [0, 1, 2, 3]).some((decoded) => decoded.match(WORD)?.some(isQuoted));

  // A password may be made of nothing but short words and signs.
  const pieces = new Set(all.split(/\n|[\s"']+/).concat(all.split('\n')));
  const reason = [...pieces]
    .filter((piece) => piece.length >= SHORTEST && !keys.has(piece) && message.includes(piece))
    .sort((a, b) => b.length - a.length)
    .reduce(
      (text, piece) => (piece.match(WORD)?.[0] === piece ? text : text.replaceAll(piece, HIDDEN)),
      message.slice(denial.length).replace(/\\+([nrt]|u[0-9a-f]{4})/g, ' '),
    )
    .replace(BASE64, (text) => (isEncoded(text) ? HIDDEN : text))
    .replace(WORD, (word) => (isQuoted(word) ? HIDDEN : word));
  return denial + reason.replace(/\*{3}(?:\S{0,3}\s*\*{3})+/g, HIDDEN);
}

function runsOf(word: string): string[] {
  return Array.from({ length: word.length - TELLING + 1 }, (_, at) => word.slice(at, at + TELLING));
}

/** What a text says if it is base64, from each of these offsets. */
function decodings(text: string, offsets: number[]): string[] {
  if (!/^[A-Za-z0-9+/=\n]+$/.test(text)) return [];
  return offsets.map((offset) => Buffer.from(text.slice(offset), 'base64').toString());
}
