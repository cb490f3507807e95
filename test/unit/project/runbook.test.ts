import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { PacedWait } from '../../../src/api/names.js';
import { OVERDUE_AFTER_MS } from '../../../src/control-plane/model/overdue.js';
import { PACKAGE_ROOT } from '../../../src/package-root.js';

const read = (path: string) => readFileSync(join(PACKAGE_ROOT, path), 'utf8');
const sourceIn = (...dirs: string[]) =>
  dirs
    .flatMap((dir) => readdirSync(join(PACKAGE_ROOT, dir), { recursive: true }).map((file) => `${dir}/${file}`))
    .filter((path) => path.endsWith('.ts'))
    .map(read)
    .join('\n');
const source = sourceIn('src', 'activities', 'workers', 'workflows');
const runbook = read('docs/runbook.md');
const entries = new Map(
  [...runbook.matchAll(/^### (.+)\n([\s\S]*?)(?=^##|$(?![\s\S]))/gm)].map(([, name, text]) => [name, text]),
);

/** Each reason that begins a line under a heading, with the text that `line` captures second. */
function reasonsUnder(heading: string, line: RegExp): Map<string, string> {
  const [section] = runbook.split(`\n## ${heading}\n`)[1].split('\n## ');
  return new Map(
    [...section.matchAll(line)].flatMap(([, names, text]) =>
      names.match(/\w+/g).map((name): [string, string] => [name, text.trim()]),
    ),
  );
}
const overdue = reasonsUnder('Blocked by a wait that has lasted', /^- (`[^:]+):(.*)$/gm);
const limits = reasonsUnder('Reasons of `Waiting`', /^\| (`[^|]+)\|.*\|([^|]+)\|$/gm);
const { rules } = parse(read('deploy/monitoring/alerts.yaml')).groups[0];

/** The planners' helper, a condition that is written directly, one that is shown as a block, and a failing step. */
const WAYS_TO_BLOCK = [
  /(?<!function )\bblocked\(\s*([^,]+),/g,
  /newCondition\('Blocked', true, ([^,]+),/g,
  /\bas\('Blocked', ([^)]+)\)/g,
  /'blocked'[^{}]*?,\s+code: ([^,]+),/g,
];

/** Waits that block only once they are overdue, and need more than a line. */
const LONG_ENTRIES = ['MachineHealth'];

test.each(WAYS_TO_BLOCK)('the source still blocks by %s', (way) => {
  expect(source.search(way)).not.toBe(-1);
});

test('the runbook has an entry for each reason to be blocked and each alert, and no other', () => {
  // A reason that is not a literal stays unquoted here, and so matches no heading.
  const reasons = WAYS_TO_BLOCK.flatMap((way) =>
    [...source.matchAll(way)].map(([, reason]) => reason.replace(/^'(\w+)'$/, '$1')),
  );
  expect(new Set(entries.keys())).toEqual(new Set([...reasons, ...LONG_ENTRIES, ...rules.map(({ alert }) => alert)]));
});

test('each wait that turns into a block has an entry or else a line, and no other has a line', () => {
  const waits = Object.keys(OVERDUE_AFTER_MS);
  expect(waits).toEqual(expect.arrayContaining(LONG_ENTRIES));
  expect([...overdue.keys()].sort()).toEqual(waits.filter((reason) => !entries.has(reason)).sort());
  for (const [reason, advice] of overdue) expect(advice, reason).not.toBe('');
});

test("the runbook lists each of a control plane's waits, with its limit", () => {
  const literal = [...sourceIn('src/control-plane').matchAll(/\bwait\(\s*'(\w+)'/g)].map(([, reason]) => reason);
  const waits = new Set([...literal, ...Object.values(PacedWait), ...Object.keys(OVERDUE_AFTER_MS)]);
  expect(new Set(limits.keys())).toEqual(waits);
  for (const [reason, limit] of limits)
    expect(Number.parseInt(limit, 10) * 60_000 || undefined, reason).toBe(OVERDUE_AFTER_MS[reason]);
});

test('each entry says what it means, what to check and what to do', () => {
  for (const [name, text] of entries) expect(text, name).toMatch(/\*\*Means:\*\*.+\*\*Check:\*\*.+\*\*Do:\*\*/s);
});

test('no entry touches a workflow, a finalizer or a hook', () => {
  const said = [...entries.values(), ...overdue.values()].join('\n').replace(/\s+/g, ' ');
  expect(said).not.toMatch(/workflow|finalizer|--force|\b(remove|strip|delete|clear|patch)\b[^.]*\bhooks?\b/i);
});

test('every alert and every link leads to its entry', () => {
  for (const { alert, annotations } of rules)
    expect(annotations.runbook_url).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
  const anchors = [...runbook.matchAll(/^##+ (.+)/gm)].map(([, name]) =>
    name.toLowerCase().replaceAll('`', '').replaceAll(' ', '-'),
  );
  for (const [, anchor] of runbook.matchAll(/\]\(#(.+?)\)/g)) expect(anchors).toContain(anchor);
});
