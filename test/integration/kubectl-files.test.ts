// kubectl is the judge of what a file says. With --local it needs no server.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, expect, test } from 'vitest';
import { readManifests } from '../../src/cli/manifests.js';
import { stackTools } from '../../src/local/tools.js';
import { scratchDir } from '../support/stack.js';

const dir = scratchDir();
afterAll(() => rmSync(dir, { recursive: true }));

const yaml = (name: string, spec = 'a: größe →') =>
  `apiVersion: a.example/v1\nkind: A\nmetadata: {name: ${name}}\nspec:\n${spec.replace(/^/gm, '  ')}\n`;
const json = (name: string) =>
  JSON.stringify({ apiVersion: 'a.example/v1', kind: 'A', metadata: { name }, spec: { a: '}"{\\ 😀' } }, null, '\t');
const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le');

function write(path: string, content: string | Buffer): string {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  writeFileSync(join(dir, path), content);
  return join(dir, path);
}

async function expectSame(path: string, recursive = false) {
  const flags = ['--local', '-f', path, `--recursive=${recursive}`, '-o', 'json'];
  const kubectl = join(await stackTools(), 'kubectl');
  const { stdout } = await execa(kubectl, ['annotate', ...flags, 'absent-'], { env: { KUBECONFIG: '/dev/null' } });
  const theirs = stdout.split(/^(?=\{)/m).flatMap((text) => JSON.parse(text).items ?? [JSON.parse(text)]);
  const { manifests, findings } = await readManifests([path], { variables: false, recursive });
  const said = ({ metadata, spec }) => [metadata.name, spec];
  expect(theirs).not.toEqual([]);
  expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  expect(manifests.map(({ body }) => said(body))).toEqual(theirs.map(said));
}

const SCALARS = `0644 0o644 0x1F -0x1f 0b101 08 1_000 _1 +1 1e3 1.30 .5 5. 1.2.3 1:30 2026-01-02 2026-01-02T03:04:05Z
  y N yes No ON off oN True tRUE ~ Null nul = <<x 0x 1__0 '0644' "yes"`.split(/\s+/);

test.each([
  ['UTF-16 with CRLF', utf16(`${yaml('a')}---\n${yaml('b')}`.replaceAll('\n', '\r\n'))],
  ['big-endian UTF-16 JSON', utf16(json('a')).swap16()],
  ['a byte order mark in each document', `\uFEFF${yaml('a')}---\n\uFEFF${yaml('b')}---\n\uFEFF# note\n${yaml('c')}`],
  ['a comment in Latin-1', Buffer.from(`# größe\n${yaml('a', 'a: b')}`, 'latin1')],
  ['JSON objects in a row', `${json('a')}${json('b')}\n\n${json('c')}\n`],
  ['JSON between separators', `${json('a')}\n---\n${json('b')}\n---\n${yaml('c')}`],
  ['YAML straight after JSON', `${json('a')}\n${yaml('b')}`],
  ['JSON with a trailing comma', json('a').replace(/\n}$/, ',}')],
  ['empty documents, comments and end marks', `---\n---# one\n${yaml('a')}...\n--- # two\nnull\n---\n${yaml('b')}---`],
  ['Lists', `{"apiVersion":"v1","kind":"List","items":[]}{"apiVersion":"v1","kind":"List","items":[${json('a')}]}`],
  ['unquoted scalars', yaml('a', SCALARS.map((text) => `- ${text}`).join('\n'))],
  ['keys that are not text', yaml('a', 'on: 1\n0x10: 2\n1.5: 3\n"<<": 4')],
  ['tags', yaml('a', 'a: !!str 1\nb: !vault x\nc: !!binary aGk=\nd: !!int "2"\ne: !set {a: 1}\nf: !!float 1')],
  ['text over several lines', yaml('a', 'a: |+\n  x\n\nb: >-\n  x\n  y\nc: "x\ny"\nd: [\n1,\n]\ne: x\n  y')],
  [
    'merges',
    yaml('a', 'p: &p {a: 1, b: 1}\nq: &q {b: 2, c: 2}\nr: {a: 0, <<: [*p, *q], c: 3}\ns:\n  <<: *p\n  <<: *q'),
  ],
  ['many aliases', yaml('a', `p: &p\n  - &q a\n  - &r {b: *q}\nq:\n${'- *p\n- [*r]\n'.repeat(150)}`)],
  ['a key used twice in an object of another kind', yaml('a', 'a: {b: 1}\na: {c: 2}')],
])('%s', async (name, content) => {
  await expectSame(write(`${name.replaceAll(/\W/g, '-')}.txt`, content));
});

test('a folder, its subfolders, a pattern and a list of files', async () => {
  const files = ['b.yml', 'a.yaml', 'B.json', '.hidden.yaml', 'c.YAML', 'notes.md', 'a/d.yaml', 'z.yaml/e.yaml'];
  for (const [index, file] of files.entries()) write(`tree/${file}`, yaml(`n${index}`));
  const tree = join(dir, 'tree');
  await expectSame(tree);
  await expectSame(tree, true);
  await expectSame(`${tree}/*.y*ml`);
  await expectSame(`${tree}/notes.md,${tree}/a`);
});
