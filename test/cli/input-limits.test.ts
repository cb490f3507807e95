import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { plane, quorate } from '../support/check.js';
import { doubling } from '../support/hostile-text.js';

const MIB = 2 ** 20;
const inSmallHeap = (args, input) => quorate(args, { input, env: { NODE_OPTIONS: '--max-old-space-size=400' } });

describe('the limits on input', () => {
  it.each([
    [['check', '-'], 'a flat sequence', '- a\n'.repeat(MIB), 'was read no further'],
    [['check', '-'], 'one byte too many', '#'.repeat(32 * MIB + 1), 'limit of 32 MiB'],
    [['plan', '--snapshot', '-'], 'aliases that double', doubling('[x]'), 'values, with aliases expanded'],
  ])('make %j exit 2 in a small heap on %s', (args, _, input, words) => {
    const { status, stderr } = inSmallHeap(args, input);
    expect([status, stderr]).toEqual([2, expect.stringContaining(words)]);
  });

  const files = [{ path: '/a', content: '→ a line of a script\n'.repeat(200) }];
  const item = plane({ 'spec.kubeadmConfigSpec.files': files });
  it.each([
    [
      'JSON',
      '{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Secret"}',
      `,${JSON.stringify(item)}`,
      ']}',
    ],
    ['YAML', 'apiVersion: v1\nkind: List\nitems:\n', stringify([item]), ''],
  ])('let a List of 32 MiB in %s through in a small heap', (_, head, each, tail) => {
    const planes = Math.floor((32 * MIB - head.length - tail.length) / Buffer.byteLength(each));
    const { status, stdout } = inSmallHeap(['check', '-'], head + each.repeat(planes) + tail);
    expect([status, stdout.match(/can manage/g)?.length]).toEqual([0, planes]);
  });
});
