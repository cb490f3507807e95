// test/extended/dashboard.test.ts checks what the queries answer.
import { readFileSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { backupGauges } from '../../workers/metrics/backups.js';
import { Metrics } from '../../workers/metrics/metrics.js';
import { DASHBOARD, interpolated, NAMESPACES, organizerOf, PANELS, valueColumn } from '../support/dashboard.js';
import { findPromtool } from '../support/promtool.js';
import { scratchDir } from '../support/stack.js';

const read = (path: string) => readFileSync(join(PACKAGE_ROOT, path), 'utf8');
const namesIn = (text: string) =>
  new Set(text.replace(/(?<=_duration_seconds)_(bucket|sum|count)/g, '').match(/\bquorate_\w+/g));
const QUERIES = [NAMESPACES.selector, ...PANELS.flatMap(({ targets }) => targets.map(({ expr }) => expr))];

async function exported(): Promise<string[]> {
  const metrics = new Metrics();
  for (const gauge of backupGauges(() => [])) metrics.add(gauge);
  const declared = [...(await metrics.scrape()).matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
  return [...declared, ...namesIn(read('workers/serve.ts'))];
}

test('each metric that the dashboard or an alert names is exported', async () => {
  const named = [...namesIn(QUERIES.join() + read('deploy/monitoring/alerts.yaml'))];
  expect(await exported()).toEqual(expect.arrayContaining(named));
});

test('the docs have each metric, and no other', async () => {
  expect(namesIn(read('docs/monitoring.md'))).toEqual(new Set(await exported()));
});

test('each query parses', async () => {
  const dir = scratchDir();
  onTestFinished(() => rm(dir, { recursive: true }));
  const rules = QUERIES.map((expr, index) => ({ record: `query${index}`, expr: interpolated(expr) }));
  await writeFile(join(dir, 'rules.json'), JSON.stringify({ groups: [{ name: 'dashboard', rules }] }));
  const { stdout } = await execa(await findPromtool(), ['check', 'rules', join(dir, 'rules.json')]);
  expect(stdout).toContain(`${rules.length} rules found`);
});

test('each panel has its own ID, title and place, and asks the chosen data source', () => {
  for (const key of ['id', 'title'])
    expect(new Set(DASHBOARD.panels.map((panel) => panel[key])).size).toBe(DASHBOARD.panels.length);
  const cells = DASHBOARD.panels.flatMap(({ gridPos: { x, y, w, h } }) =>
    Array.from({ length: w * h }, (_, cell) => (y + Math.floor(cell / w)) * 24 + x + (cell % w)),
  );
  expect(cells.sort((a, b) => a - b)).toEqual(cells.map((_, index) => index));
  for (const { datasource } of PANELS) expect(datasource.uid).toMatch(/^\$\{datasource\}$/);
});

test.each(PANELS.filter(({ type }) => type === 'table'))(
  'the table $title styles only columns that it has',
  (panel) => {
    const { renameByName, excludeByName } = organizerOf(panel);
    const values = panel.targets.map(({ refId }) => valueColumn(panel, refId));
    expect(Object.keys({ ...renameByName, ...excludeByName })).toEqual(expect.arrayContaining(values));
    const styled = [
      ...panel.fieldConfig.overrides.map(({ matcher }) => matcher.options),
      ...panel.options.sortBy.map(({ displayName }) => displayName),
    ];
    expect(Object.values(renameByName)).toEqual(expect.arrayContaining(styled));
  },
);
