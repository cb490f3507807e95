import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { MUTANTS } from './mutants.js';
import { filesWith } from './story-files.js';

test('every mutant still finds the one place that it edits', () => {
  const places = MUTANTS.flatMap(({ rule, edits }) =>
    edits.map(([file, text]) => ({ rule, found: readFileSync(file, 'utf8').split(text).length - 1 })),
  );
  expect(places.filter(({ found }) => found !== 1)).toEqual([]);
});

test('every story that a mutant names is in one file', () => {
  expect(MUTANTS.filter(({ story }) => story && filesWith(story).length !== 1)).toEqual([]);
});
