import { readFileSync } from 'node:fs';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';

test('the docs list every label, annotation and finalizer under quorate.dev/', () => {
  const sources = globSync('{src,activities,workers}/**/*.ts').map((path) => readFileSync(path, 'utf8'));
  const keys = [...sources.join().matchAll(/'quorate\.dev\/(?!v1)([\w-]+)'/g)].map(([, key]) => key);
  const [, section] = readFileSync('docs/compatibility.md', 'utf8').split('## Labels and annotations');
  expect(keys).toContain('stamp');
  expect(keys.filter((key) => !new RegExp(`[\`/]${key}\``).test(section))).toEqual([]);
});
