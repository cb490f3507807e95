import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { objectsOf } from '../../../src/clients/kube/json-stream.js';

const objects = [{ text: '}"{\\', nested: { list: [{}] } }, { 'größe}': '\\"' }, {}];

function read(text: string, pieceBytes: number) {
  const bytes = Buffer.from(text);
  const starts = [...bytes.keys()].filter((at) => at % pieceBytes === 0);
  const pieces = starts.map((at) => bytes.subarray(at, at + pieceBytes));
  return Readable.from(objectsOf(Readable.from(pieces, { objectMode: false }))).toArray();
}

test.each([1, 2, 7, 1000])('objects are read from pieces of %i bytes, one a line or indented', async (pieceBytes) => {
  expect(await read(objects.map((object) => `${JSON.stringify(object)}\n`).join(''), pieceBytes)).toEqual(objects);
  expect(await read(objects.map((object) => JSON.stringify(object, null, 1)).join(''), pieceBytes)).toEqual(objects);
});

test('an object as large as etcd allows is read, however many escapes it has', async () => {
  const large = { text: '"\n'.repeat(750_000) };
  expect(await read(JSON.stringify(large), 65_536)).toEqual([large]);
});

test.each(['{"a": {}', '{"a": "}', '<html>', '}'])('%s is not taken for an empty stream', async (text) => {
  await expect(read(text, 3)).rejects.toThrow(SyntaxError);
});
