import { expect, test } from 'vitest';
import { mergePatchTo, withJsonPatch } from '../../../src/objects/json-patch.js';

const DOCUMENT = Object.freeze({ list: [1, 2], 'a/b': { '~': 3 } });

test.each([
  [{ op: 'add', path: '/list/1', value: 9 }, { list: [1, 9, 2] }],
  [{ op: 'add', path: '/list/-', value: 9 }, { list: [1, 2, 9] }],
  [{ op: 'add', path: '/list/2', value: 9 }, { list: [1, 2, 9] }],
  [{ op: 'replace', path: '/list/0', value: 9 }, { list: [9, 2] }],
  [{ op: 'remove', path: '/list/0' }, { list: [2] }],
  [{ op: 'remove', path: '/a~1b/~0' }, { 'a/b': {} }],
  [{ op: 'move', from: '/list/0', path: '/list/1' }, { list: [2, 1] }],
  [{ op: 'copy', from: '/list', path: '/other' }, { other: [1, 2] }],
  [{ op: 'test', path: '/list', value: [1, 2] }, {}],
])('%j is applied', (operation, changed) => {
  expect(withJsonPatch(DOCUMENT, [operation])).toEqual({ ...DOCUMENT, ...changed });
});

test.each([
  { op: 'add', path: '/list/3', value: 9 },
  { op: 'add', path: '/missing/key', value: 9 },
  { op: 'add', path: '/__proto__/key', value: 9 },
  { op: 'replace', path: '/list/length', value: 0 },
  { op: 'remove', path: 'list' },
  { op: 'move', path: '/list' },
  { op: 'test', path: '/list', value: [] },
  { op: 'merge', path: '/list' },
])('%j is refused', (operation) => {
  expect(() => withJsonPatch(DOCUMENT, [operation])).toThrow(/patch/);
});

test('a merge patch removes what is not wanted, and leaves out what is the same', () => {
  const [wanted, present] = [
    { a: { b: 1 }, c: [1], d: {} },
    { a: { b: 1, e: 2 }, c: [1] },
  ];
  expect(mergePatchTo(wanted, present)).toEqual({ a: { e: null }, d: {} });
});
