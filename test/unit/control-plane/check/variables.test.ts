// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are clusterctl's variables
import { describe, expect, it } from 'vitest';
import { substitute } from '../../../../src/control-plane/check/variables.js';

const environment = { V: 'v1.33.4+rke2', NAME: 'edge', EMPTY: '', ODD: '$&$${NAME}' };
const fill = (text) => substitute(text, environment, 1000);

describe("clusterctl's variables", () => {
  it.each([
    ['${NAME}-${ NAME }', 'edge-edge'],
    ['$NAME $(date) {{ ds.name }} $', '$NAME $(date) {{ ds.name }} $'],
    ['$${HOST%.*} $$$$ $$${NAME}', '${HOST%.*} $$ $edge'],
    ['${ODD}', '$&$${NAME}'],
    ['${U:=["10.0.0.0/8"]} ${W:-0} ${X=a} ${EMPTY:=b} ${NAME:=c}', '["10.0.0.0/8"] 0 a b edge'],
    ['${U:=${W:=${NAME}}-cp}', 'edge-cp'],
    ['${NAME:+other} ${U:?why}', 'edge why'],
    ['${NAME^} ${NAME^^} ${#NAME}', 'Edge EDGE 4'],
    ['${V:1:4} ${V:8}', '1.33 rke2'],
    ['${V#v} ${V##*.} ${V%.*} ${V%%.*} ${V#[a-z]?}', '1.33.4+rke2 4+rke2 v1.33 v1 .33.4+rke2'],
    ['${V/./-} ${V//./} ${V/#v/V} ${V/%2/3}', 'v1-33.4+rke2 v1334+rke2 V1.33.4+rke2 v1.33.4+rke3'],
    ['${NAME/d/\\/}', 'e/ge'],
  ])('fills in %s', (text, filled) => {
    expect(fill(text)).toEqual({ text: filled, unset: [] });
  });

  it('names each unset variable once, and takes an empty default for none', () => {
    expect(fill('${B} ${A} ${B} ${EMPTY} ${C:-} ${D:=x} ${D} ${constructor}').unset).toEqual([
      'A',
      'B',
      'C',
      'constructor',
    ]);
  });

  it.each(['${', '${}', '${A', '${A-b}', '${A[0]}', '${A/b}', '${A:='.repeat(50)])('gives the line of %s', (text) => {
    expect(() => fill(`a: b\n${text}`)).toThrow(/^line 2 /);
  });

  it('stops a text that grows past its limit', () => {
    expect(() => fill('${V}'.repeat(100))).toThrow('too large');
  });
});
