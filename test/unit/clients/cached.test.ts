import { expect, test, vi } from 'vitest';
import { Secrets } from '../../../src/api/core.js';
import { Machines } from '../../../src/api/machine.js';
import { remembering, throughCaches } from '../../../src/clients/kube/cached.js';
import { KubeError } from '../../../src/clients/kube/kube.js';

const machine = (name, labels) => ({ metadata: { namespace: 'sites', name, labels } });
const MACHINES = [machine('c', { role: 'server' }), machine('a', { role: 'agent' }), machine('b')];
const server = () => ({ get: vi.fn(async () => 'fresh'), list: vi.fn(async () => ['fresh']) });
const cached = (failure = undefined) =>
  throughCaches(server(), (resource) =>
    resource === Machines
      ? { failure, all: () => MACHINES, get: ({ name }) => MACHINES.find(({ metadata }) => metadata.name === name) }
      : undefined,
  );

test.each([
  [undefined, 'abc'],
  [{ role: true }, 'ac'],
  [{ role: 'server' }, 'c'],
  [{ role: ['agent', 'other'] }, 'a'],
])('a cached list by %j is selected and sorted as the API server would', async (labels, names) => {
  expect((await cached().list(Machines, { labels })).map(({ metadata }) => metadata.name).join('')).toBe(names);
});

test('what no cache has is read', async () => {
  expect(await cached().get(Machines, { name: 'a' })).toBe(MACHINES[1]);
  expect(await cached().get(Machines, { name: 'new' })).toBe('fresh');
  expect(await cached().list(Secrets)).toEqual(['fresh']);
  expect(await cached(new KubeError(403, 'Forbidden', '')).list(Machines)).toEqual(['fresh']);
});

test('a cache whose watch has broken gives no answer', async () => {
  await expect(cached(new Error('the watch fell silent')).list(Machines)).rejects.toThrow('fell silent');
});

test('only the chosen kinds are read once', async () => {
  const api = server();
  const reader = remembering(api, new Map(), (resource) => resource === Secrets);
  for (const resource of [Secrets, Secrets, Machines, Machines]) await reader.get(resource, { name: 'a' });
  await reader.get(Secrets, { name: 'b' });
  expect(api.get.mock.calls.map(([{ kind }, { name }]) => `${kind} ${name}`)).toEqual([
    'Secret a',
    'Machine a',
    'Machine a',
    'Secret b',
  ]);
});
