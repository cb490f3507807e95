import { readFileSync } from 'node:fs';
import { globSync } from 'tinyglobby';

/** The files of scripted stories in which these words of a title occur. */
export function filesWith(story: string): string[] {
  const files = globSync('test/simulation/{fleet,pools}/*.test.ts');
  return files.filter((file) => readFileSync(file, 'utf8').includes(story));
}
