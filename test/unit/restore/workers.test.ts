import { expect, test } from 'vitest';
import { affectedWorkers, nodesOfGoneMachines, workerNotes, workersAmong } from '../../../src/restore/workers.js';
import { ago, conditions, object } from '../../support/snapshot.js';

const machine = (name, { age = 600, version = 'v1.33.4', joined = true, ...metadata } = {}) =>
  object('cluster.x-k8s.io/v1beta2', 'Machine', name, {
    metadata: { creationTimestamp: ago(age), ...metadata },
    spec: { version },
    status: joined ? { nodeRef: { name: `node-${name}` } } : {},
  });
const node = (name, Ready = 'True', annotations = { 'cluster.x-k8s.io/machine': name }) =>
  object('v1', 'Node', `node-${name}`, { metadata: { annotations }, status: { conditions: conditions({ Ready }) } });
const server = machine('server', { labels: { 'cluster.x-k8s.io/control-plane': '' } });
const leaving = machine('leaving', { deletionTimestamp: ago(1) });

test('a worker is neither of the control plane, nor being deleted', () => {
  expect(workersAmong([server, leaving, machine('a')])).toEqual([machine('a')]);
});

test('workers that came after the recovery point, or have a later minor version, are named', () => {
  const workers = [
    machine('old', { version: 'v1.32.0' }),
    machine('patched', { version: 'v1.33.9' }),
    machine('upgraded', { version: 'v1.34.0' }),
    machine('later', { age: 59 }),
    machine('joining', { joined: false }),
  ];
  expect(affectedWorkers(workers, { time: ago(60), kubernetesVersion: 'v1.33.4' })).toEqual({
    unknownToData: ['later', 'joining'],
    tooNew: ['upgraded'],
  });
  // A file has no time.
  expect(affectedWorkers(workers, {})).toEqual({ unknownToData: ['joining'], tooNew: [] });
});

test("only a Node of Cluster API's that has no Machine and does not report is deleted", () => {
  const gone = node('gone', 'Unknown');
  const others = [node('off', 'Unknown'), node('reporting'), node('unwell', 'False'), node('manual', 'Unknown', {})];
  expect(nodesOfGoneMachines([gone, ...others], [machine('off')])).toEqual([gone]);
});

test('the notes name Machines without a Node, and Nodes without a Machine', () => {
  const machines = [server, leaving, machine('well'), machine('bare'), machine('joining', { joined: false })];
  const nodes = [node('server'), node('well'), node('bare', 'True', {})];
  expect(workerNotes(nodes, machines)).toEqual([]);
  expect(workerNotes([...nodes, node('stray'), node('manual', 'True', {})], [...machines, machine('later')])).toEqual([
    'The restored data has no Node for later. Unless a MachineHealthCheck replaces them, run quorate replace on each.',
    'No Machine has the Node node-stray and node-manual. Delete each one whose host is gone.',
  ]);
});
