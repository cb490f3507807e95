import { expect, it } from 'vitest';
import { operandsOf } from '../../../src/cli/plan-operands.js';

const exists = (path: string) => ['a.yaml', 'b.yaml', 'east', 'west'].includes(path);

it.each([
  ['edge', 'edge', []],
  ['east', 'east', []],
  ['edge.json', 'edge.json', []],
  ['pool/web', 'pool/web', []],
  ['b.yaml', undefined, ['b.yaml']],
  ['clusters/east', undefined, ['clusters/east']],
  ['a.yaml absent.yaml', undefined, ['a.yaml', 'absent.yaml']],
  ['east west a.yaml', undefined, ['east', 'west', 'a.yaml']],
  ['edge a.yaml b.yaml', 'edge', ['a.yaml', 'b.yaml']],
])('reads -f FILE %s', (words, name, files) => {
  expect(operandsOf(words.split(' '), true, exists)).toEqual({ name, files });
});

it.each([
  ['east a.yaml', true, 'east could be a name or a path'],
  ['edge core', true, 'one name at most'],
  ['edge a.yaml', false, 'put -f before the files'],
])('refuses %s', (words, hasFiles, message) => {
  expect(() => operandsOf(words.split(' '), hasFiles, exists)).toThrow(message);
});
