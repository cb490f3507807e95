// Each story in a .txt file is a script, a line of dashes and its transcript. `vitest -u` rewrites the transcripts.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { play } from './play.js';

const RULE = '\n----\n';

/** `each NAME of a | b` plays the script once for each value of $NAME, and keeps only what it expects and shows. */
async function transcriptOf(script: string[]): Promise<string[]> {
  const [, name, values] = script[0].match(/^each (\w+) of (.+)$/) ?? [];
  if (!name) return play(script);
  const lines = [];
  for (const value of values.split(' | ')) {
    const played = await transcriptOf(script.slice(1).map((line) => line.replaceAll(`$${name}`, value)));
    const kept = script[1].startsWith('each ') ? played : played.filter((line) => / = {2}/.test(line));
    lines.push(`${value}:`, ...kept.map((line) => `  ${line}`));
  }
  return lines;
}

test.each(readdirSync(import.meta.dirname).filter((name) => name.endsWith('.txt')))('%s', async (name) => {
  const file = `${import.meta.dirname}/${name}`;
  const [told, failures] = [[], []];
  for (const story of readFileSync(file, 'utf8').trim().split('\n\n')) {
    const [head] = story.split(RULE);
    const script = head.split('\n').filter((line) => !line.startsWith('#'));
    expect(
      script.some((line) => line.startsWith('expect ')),
      `${head}\nexpects nothing`,
    ).toBe(true);
    const transcript = await transcriptOf(script).catch((error) => void failures.push(`${head}\n\n${error.message}`));
    told.push(transcript ? `${head}${RULE}${transcript.join('\n')}` : story);
  }
  if (failures.length > 0) throw new Error(failures.join('\n\n'));
  await expect(`${told.join('\n\n')}\n`).toMatchFileSnapshot(file);
});
