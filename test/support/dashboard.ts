import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import type { Series } from './prometheus.js';

export const DASHBOARD = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'deploy/monitoring/dashboard.json'), 'utf8'));
export const PANELS = DASHBOARD.panels.filter(({ type }) => type !== 'row');

const [, selector, label] = DASHBOARD.templating.list
  .find(({ name }) => name === 'namespace')
  .query.match(/^label_values\((.+), (\w+)\)$/);
/** What the variable `namespace` offers. */
export const NAMESPACES = { selector, label };

/** As Grafana sends it. */
export function interpolated(expr: string, namespace = '.*'): string {
  return expr.replaceAll('$namespace', namespace).replaceAll('$__range', '1h');
}

/** The name of the column that a query of a table gives. */
export function valueColumn({ targets }, refId: string): string {
  return targets.length === 1 ? 'Value' : `Value #${refId}`;
}

export function organizerOf({ transformations = [] }) {
  return transformations.find(({ id }) => id === 'organize')?.options;
}

/** What a table shows, after Grafana's transformations: `merge` joins on the labels that all answers have. */
export function rowsOf(panel, answers: Series[][]): Record<string, string | number>[] {
  const { renameByName, excludeByName } = organizerOf(panel);
  const frames = answers.filter((frame) => frame.length > 0);
  const keys = [...new Set(frames.flat().flatMap(({ labels }) => Object.keys(labels)))].filter((label) =>
    frames.every((frame) => frame.some(({ labels }) => label in labels)),
  );
  const rows = new Map<string, object>();
  for (const [index, frame] of answers.entries())
    for (const { labels, value } of frame) {
      const key = keys.map((label) => labels[label]).join('/');
      rows.set(key, { ...rows.get(key), ...labels, [valueColumn(panel, panel.targets[index].refId)]: value });
    }
  return [...rows.keys()].sort().map((key) => {
    const shown = Object.entries(rows.get(key)).filter(([name]) => !excludeByName[name]);
    return Object.fromEntries(shown.map(([name, value]) => [renameByName[name] ?? name, value]));
  });
}
