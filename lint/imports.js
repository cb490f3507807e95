// Checks which folders may import which. Type imports count too. Biome finds import circles.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';

const CP = 'src/control-plane';
const BASE = ['src/api/', 'src/objects/', 'src/package-root.'];
const ROLES = [
  ...BASE,
  'src/clients/',
  'src/rollout-policy/',
  `${CP}/`,
  'src/backup/',
  'src/restore/',
  'src/standalone/',
  'src/join-guard/',
];

/** Inside the control plane, a row imports only the rows below it. */
const ROWS = [
  ['forecast/'],
  ['handover/', 'explain/'],
  ['plan.'],
  ['order.', 'status/'],
  ['operations/', 'read/', 'check/'],
  ['housekeeping/', 'observe/'],
  ['machines/', 'distros/'],
  ['model/'],
].map((row) => row.map((part) => `${CP}/${part}`));
const MORE = { [`${CP}/read/`]: ['src/clients/'], [`${CP}/check/`]: ['src/documents/'] };

/** Each part, and what it may import beside itself. The first that matches a file counts. */
const ALLOWED = [
  ['src/api/', []],
  ['src/clients/', ['src/api/']],
  ...['objects', 'documents', 'rollout-policy', 'sdk'].map((name) => [`src/${name}/`, BASE]),
  ...ROWS.flatMap((row, index) =>
    row.map((part) => [part, [...BASE, 'src/rollout-policy/', ...ROWS.slice(index + 1).flat(), ...(MORE[part] ?? [])]]),
  ),
  ['src/backup/', [...BASE, 'src/clients/', `${CP}/`]],
  ['src/restore/', [...BASE, 'src/clients/', `${CP}/`, 'src/backup/', 'src/standalone/bootstrap/kubeadm-documents.']],
  ['src/standalone/', [...BASE, 'src/clients/']],
  ['src/join-guard/', [...BASE, 'src/clients/']],
  ['src/fleet-plan/', [...BASE, 'src/clients/', 'src/rollout-policy/', `${CP}/`, 'src/standalone/']],
  ['src/local/', [...BASE, 'src/clients/', 'src/standalone/']],
  ['src/cli/', ['']],
  ['src/package-root.', []],
  ['activities/local/', [...ROLES, 'src/local/', 'activities/']],
  ['activities/', ROLES],
  ['workflows/', ['src/api/', 'activities/']],
  ['workers/roles/local.', [...ROLES, 'src/local/', 'activities/', 'workers/']],
  ['workers/', [...ROLES, 'src/sdk/workflow-id.', 'activities/', 'workflows/']],
];

/** Where packages are limited: the parts, the packages that they may import, and why. */
const PACKAGES = [
  [/^src\/api\//, /^zod$/, 'workflows share it'],
  [/^workflows\//, /^@temporalio\/(workflow|common)$/, 'workflows are deterministic'],
  [
    /^src\/(objects|rollout-policy|control-plane\/(?!read\/))/,
    /^(node:(crypto|path|util)|luxon|semver\/.*|yaml|zod)$/,
    'decisions are pure',
  ],
  [
    /^src\/(backup|clients|control-plane|restore|standalone|join-guard|fleet-plan)\//,
    /^(?!@temporalio\/)/,
    'it runs without Temporal',
  ],
];

const operationOf = (path) => path.match(/^src\/control-plane\/operations\/([^/.]+)/)?.[1];

function faultOf(file, specifier) {
  if (!specifier.startsWith('.')) {
    const limit = PACKAGES.find(([parts, packages]) => parts.test(file) && !packages.test(specifier));
    return limit && `may not import ${specifier}: ${limit[2]}`;
  }
  const target = join(dirname(file), specifier);
  const [part, allowed] = ALLOWED.find(([prefix]) => file.startsWith(prefix)) ?? [];
  if (!part) return 'is in no folder that lint/imports.js knows';
  if (operationOf(file) && operationOf(target) && operationOf(file) !== operationOf(target))
    return `may not import ${target}: no operation imports another`;
  return [part, ...allowed].some((prefix) => target.startsWith(prefix)) ? undefined : `may not import ${target}`;
}

for (const file of globSync('{src,activities,workers,workflows}/**/*.ts')) {
  const source = readFileSync(file, 'utf8');
  for (const [, specifier] of source.matchAll(/(?:^import |^(?:import |export |\}).* from |\bimport\()'([^']+)'/gm)) {
    const fault = faultOf(file, specifier);
    if (!fault) continue;
    console.error(`${file} ${fault}`);
    process.exitCode = 1;
  }
}
