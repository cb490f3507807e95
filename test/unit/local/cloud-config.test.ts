import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readCloudConfig } from '../../../src/local/guest/cloud-config.js';

const JINJA = '## template: jinja\n';
const plain = (config: object) => `#cloud-config\n${stringify(config, { version: '1.1' })}`;
const zipped = gzipSync('text');

test.each([
  [undefined, 'text'],
  ['base64', btoa('text')],
  ['b64', btoa('text')],
  ['gzip', zipped],
  ['gzip+base64', zipped.toString('base64')],
  ['gz+b64', zipped.toString('base64')],
])('decodes a file with encoding %s', (encoding, content) => {
  const { files } = readCloudConfig(plain({ write_files: [{ path: '/a', encoding, content }] }), 'm1');
  expect(files).toEqual([{ path: '/a', content: Buffer.from('text'), mode: 0o644, append: false }]);
});

test.each(["'0640'", "'640'", '0640'])('reads permissions %s as octal', (permissions) => {
  const { files } = readCloudConfig(`#cloud-config\nwrite_files: [{path: /a, permissions: ${permissions}}]`, 'm1');
  expect(files[0].mode).toBe(0o640);
});

test.each(['ds.meta_data.local_hostname', 'ds.meta_data.hostname', 'v1.local_hostname', 'local_hostname'])(
  'fills in {{ %s }}, but only under the Jinja header',
  (variable) => {
    const config = plain({ runcmd: [`echo {{ ${variable} }}`] });
    expect(readCloudConfig(JINJA + config, 'm1').runcmd).toBe('echo m1');
    expect(readCloudConfig(config, 'm1').runcmd).toBe(`echo {{ ${variable} }}`);
  },
);

test('the words of a command given as a list stay text', async () => {
  const words = ['a b', '$HOME', "it's!", '*', '', ';'];
  const { runcmd } = readCloudConfig(plain({ runcmd: [['printf', '%s\\n', ...words]] }), 'm1');
  expect((await execa('sh', ['-c', runcmd])).stdout.split('\n')).toEqual(words);
});

test.each([
  ['{"ignition": "hunter2"}', 'does not start with #cloud-config'],
  ['#cloud-config\nruncmd: [hunter2', 'not valid YAML'],
  [plain({ users: [{ passwd: 'hunter2' }] }), 'it has users'],
  [plain({ runcmd: 'hunter2' }), 'runcmd is not a list'],
  [plain({ bootcmd: [{ hunter2: 1 }] }), 'bootcmd[0]'],
  [plain({ write_files: [{ content: 'hunter2' }] }), 'write_files[0].path'],
  [plain({ write_files: [{ path: '/a', permissions: 'hunter2' }] }), 'write_files[0].permissions'],
  [plain({ write_files: [{ path: '/a', encoding: 'hunter2' }] }), 'write_files[0].encoding'],
  [plain({ write_files: [{ path: '/a', encoding: 'gzip', content: 'hunter2' }] }), 'write_files[0].content'],
  [JINJA + plain({ runcmd: ['echo {{ hunter2 }}'] }), 'line 4 uses Jinja'],
])('refuses %j without quoting it', (userData, complaint) => {
  expect(() => readCloudConfig(userData, 'm1')).toThrow(complaint);
  expect(() => readCloudConfig(userData, 'm1')).not.toThrow('hunter2');
});
