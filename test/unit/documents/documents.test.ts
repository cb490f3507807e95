import { describe, expect, it } from 'vitest';
import { Budget } from '../../../src/documents/limits.js';
import { parseDocuments } from '../../../src/documents/parse.js';
import { CORE } from '../../../src/documents/yaml-scalars.js';
import { findingsOf, plane } from '../../support/check.js';
import { doubling } from '../../support/hostile-text.js';

const MIB = 2 ** 20;
const valuesOf = (...args: Parameters<typeof parseDocuments>) => parseDocuments(...args).map(({ value }) => value);

it('takes a lone carriage return for a line break', () => {
  expect(valuesOf('# note\ra: 1\r---\rb: 2')).toEqual([{ a: 1 }, { b: 2 }]);
});

it('gives each alias a copy, since conversion edits in place', () => {
  const [{ a, b }] = valuesOf('a: &a {c: {d: 1}}\nb: *a');
  expect(b).toEqual(a);
  expect(b.c).not.toBe(a.c);
});

it("leaves a snapshot's unquoted words and digits as YAML 1.2 has them", () => {
  expect(valuesOf('- no\n- 1_000\n- 010\n- true', new Budget(), CORE)).toEqual([['no', '1_000', 10, true]]);
});

it('lets no key reach a prototype', () => {
  const [value] = valuesOf('<<: {__proto__: {a: 1}}');
  expect([Object.keys(value), value.a]).toEqual([['__proto__'], undefined]);
});

describe('the limits on input', () => {
  it.each([
    ['nested JSON', '['.repeat(MIB), 'limit of 64 levels'],
    ['nested YAML', '- '.repeat(MIB), 'limit of 64 levels'],
    ['one level too many', `a: ${'['.repeat(64)}${']'.repeat(64)}`, 'limit of 64 levels'],
    ['an alias of itself', 'a: &a [*a, *a]', 'inside its own anchor'],
    ['aliases that double', doubling('[]'), 'limit of 10,000 values'],
    ['aliases of a long text', `a: &a ${'x'.repeat(MIB)}\nb: [${'*a,'.repeat(50)}]`, 'limit of 48 MiB of text'],
    ['flat YAML', '- a\n'.repeat(10_001), 'limit of 10,000 values'],
    ['flat JSON', `[${'{},'.repeat(10_000)}1]`, 'limit of 10,000 values'],
    ['one text of many lines', `a: |\n${' a\n'.repeat(2_500_000)}`, 'limit of 2,500,000 lines'],
  ])('stop %s', (_, text, words) => {
    expect(() => parseDocuments(text, new Budget(10_000))).toThrow(words);
  });

  const inManyOrders = (at) =>
    `{${[...at.toString(36).padStart(4, '0')].map((sign, i) => `"${sign}-${i}":0`)},${'abcdefgh'.replace(/./g, '"$&":0,')}"z":0}`;
  it.each([
    ['numbers as keys, in YAML', '- 999: a\n'.repeat(50_000)],
    ['numbers as keys, in JSON', `[${'{"999":0},'.repeat(50_000)}0]`],
    ['aliases of those', `a: &a [${'{999: a},'.repeat(1000)}]\nb: [${'*a,'.repeat(50)}]`],
    ['a few keys in many combinations', `[${Array.from({ length: 100_000 }, (_, at) => inManyOrders(at))}]`],
  ])('stop what has few values but fills the memory: %s', { tags: 'heavy' }, (_, text) => {
    expect(() => parseDocuments(text)).toThrow('limit of 272 MiB in memory');
  });

  it('stop what is within each of them, but not within all at once', { tags: 'heavy' }, () => {
    const budget = new Budget();
    budget.hold('→'.repeat(48 * MIB));
    expect(() => parseDocuments(`[${'{},'.repeat(2_990_000)}0]`, budget)).toThrow('in memory');
  });

  it('let through what is just within them', () => {
    expect(valuesOf(`${'['.repeat(64)}a${']'.repeat(64)}`)).toHaveLength(1);
    expect(valuesOf(`${'- '.repeat(64)}a`)).toHaveLength(1);
    expect(valuesOf('- a\n'.repeat(9_999), new Budget(10_000))[0]).toHaveLength(9_999);
  });

  it('keep one control plane from giving a finding for each of countless values', () => {
    const findings = findingsOf(plane({ 'spec.kubeadmConfigSpec.bootCommands': Array(50_000).fill(1) }));
    expect(findings).toMatchObject([{ message: expect.stringContaining('limit of 50,000 values') }]);
  });
});
