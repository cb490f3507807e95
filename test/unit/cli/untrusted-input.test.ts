import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { reconcileLocalCluster } from '../../../activities/local/cluster.js';
import { reconcileLocalMachine } from '../../../activities/local/machine.js';
import { Secrets } from '../../../src/api/core.js';
import { connectManagement } from '../../../src/cli/management.js';
import { print } from '../../../src/cli/output.js';
import { temporalTarget } from '../../../src/cli/temporal-settings.js';
import { pathOf } from '../../../src/clients/kube/client.js';
import { selfContainedConfig, selfContainedDocument } from '../../../src/clients/kube/self-contained.js';
import { explanationOf } from '../../../src/control-plane/explain/explanation.js';
import { asMarkdown } from '../../../src/control-plane/explain/render.js';
import { refusalsOf } from '../../../src/objects/host-spec.js';
import { findingsOf } from '../../support/check.js';
import { OBEYED, STEERING } from '../../support/hostile-text.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { dead, find, planOf, site } from '../../support/snapshot.js';

const dir = mkdtempSync(join(tmpdir(), 'quorate-'));
afterAll(() => rmSync(dir, { recursive: true }));
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

const kubeconfig = (cluster = {}, user = {}) => ({
  clusters: [{ name: 'a', cluster: { server: 'https://api.test:6443', ...cluster } }],
  users: [{ name: 'a', user: { token: 'hunter2', ...user } }],
  contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  'current-context': 'a',
});

describe('a kubeconfig from a Secret', () => {
  test.each([
    [{}, { exec: { command: 'true' } }, 'uses exec,'],
    [{}, { 'auth-provider': { name: 'gcp' } }, 'uses auth-provider,'],
    [{}, { tokenFile: 'token' }, 'uses tokenFile,'],
    [{}, { 'client-certificate': 'crt' }, 'uses client-certificate,'],
    [{}, { 'client-key': 'key' }, 'uses client-key,'],
    [{ 'certificate-authority': 'ca' }, {}, 'uses certificate-authority,'],
    [{ 'insecure-skip-tls-verify': true }, {}, 'Set certificate-authority-data instead'],
    [{ server: 'http://api.test' }, {}, 'as https://HOST:PORT'],
    [{ server: 'https://me:hunter2@api.test' }, {}, 'as https://HOST:PORT'],
    [{ server: 'https://api.test/other?' }, {}, 'as https://HOST:PORT'],
  ])('is refused with %j %j, also for kubectl in a context that is not current', (cluster, user, message) => {
    const [good, bad] = [kubeconfig(), kubeconfig(cluster, user)];
    expect(() => selfContainedConfig(stringify(bad), 'it')).toThrow(message);
    expect(() => selfContainedConfig(stringify(bad), 'it')).toThrow(/^(?!.*hunter2)/);
    const both = { ...good, clusters: [...good.clusters, ...bad.clusters], users: [...good.users, ...bad.users] };
    expect(() => selfContainedDocument(stringify(both), 'it')).toThrow(message);
  });

  test('keeps whom it impersonates, and nothing that is not inline', () => {
    const as = { as: 'ada', 'as-groups': ['ops'], 'as-user-extra': { exec: ['ticket'] } };
    const text = stringify(kubeconfig({ extensions: [] }, { ...as, exec: null, tokenFile: '' }));
    expect(selfContainedConfig(text, 'it')).toEqual({
      cluster: { server: 'https://api.test:6443' },
      user: { token: 'hunter2', ...as },
    });
    expect(selfContainedDocument(text, 'it')).toEqual(kubeconfig({}, as));
    const hidden = stringify(kubeconfig({}, { as: 'ada', 'as-user-extra': { exec: { command: 'true' } } }));
    expect(() => selfContainedDocument(hidden, 'it')).toThrow('as-user-extra.exec');
  });

  test('reaches kubectl without a key that it might read as a plugin', () => {
    const text = stringify(kubeconfig({ 'insecure-skip-tls-verify': false }, { Exec: { command: 'true' } }));
    expect(selfContainedDocument(text, 'it')).toEqual(kubeconfig());
  });
});

describe("Quorate's own credentials", () => {
  const connect = (cluster, options = {}) => {
    writeFileSync(join(dir, 'config'), stringify(kubeconfig(cluster)));
    return connectManagement({ kubeconfig: join(dir, 'config'), ...options });
  };

  test('go to an unverified management cluster only on loopback', () => {
    const skip = { 'insecure-skip-tls-verify': true };
    expect(() => connect(skip)).toThrow('does not verify');
    expect(() => connect({ server: 'http://127.0.0.1.test' })).toThrow('does not verify');
    expect(connect({ server: 'http://127.0.0.1:8001' }).namespace).toBe('default');
  });

  test('go to Temporal in the clear only on loopback', () => {
    vi.stubEnv('TEMPORAL_CONFIG_FILE', join(dir, 'none'));
    vi.stubEnv('TEMPORAL_API_KEY', 'hunter2');
    vi.stubEnv('TEMPORAL_TLS', 'false');
    expect(() => temporalTarget({ temporalAddress: 'temporal.test:7233' })).toThrow('Leave TLS on');
    expect(temporalTarget({ temporalAddress: 'localhost:7233' }).connection.tls).toBe(false);
  });

  test('are not used on every namespace for an empty --namespace', () => {
    expect(() => connect({}, { namespace: '' })).toThrow('--namespace is empty');
  });
});

describe('a reference', () => {
  test.each(['.', '..', '../../other/secrets/ca', 'ca/status', '%2e%2e'])('cannot have %j in its path', (text) => {
    expect(() => pathOf(Secrets, { namespace: 'edge', name: text })).toThrow('cannot be a name');
    expect(() => pathOf(Secrets, { namespace: text, name: 'ca' })).toThrow('cannot be a name');
  });

  test('to a Secret of a file or a user cannot name a namespace', () => {
    const source = { secret: { namespace: 'other', name: 'ca', key: 'tls.key' } };
    const spec = { files: [{ path: '/a', contentFrom: source }], users: [{ name: 'a', passwdFrom: source }] };
    expect(refusalsOf(spec, 'join').map((sentence) => sentence.split(' ')[0])).toEqual([
      'spec.files[0].contentFrom.secret.namespace',
      'spec.users[0].passwdFrom.secret.namespace',
    ]);
  });

  test("that RKE2's bootstrap provider would follow into another namespace is pointed out", () => {
    const serverConfig = { auditPolicySecret: { namespace: 'other', name: 'a' } };
    const manifest = find(rke2Site({ made: { serverConfig } }), 'RKE2ControlPlane');
    expect(findingsOf(manifest)).toContainEqual(
      expect.objectContaining({ severity: 'warning', field: 'spec.serverConfig.auditPolicySecret.namespace' }),
    );
  });

  describe.each([
    ['machines', reconcileLocalMachine],
    ['hubs', reconcileLocalCluster],
  ])('in the argument of a workflow for local %s', (kind, tend) => {
    const live = { metadata: { namespace: 'edge', name: 'a', uid: '1' } };
    const ports = { management: { get: async () => undefined, list: async () => [live] } };

    test.each([
      ['a folder outside', { namespace: 'edge', name: 'b', uid: '/../../outside' }, 'outside', 'name of a folder'],
      ["a live object's folder", { ...live.metadata, namespace: 'other' }, `${kind}/a_1`, 'belongs to another'],
    ])('cannot have %s removed', async (_, ref, folder, message) => {
      mkdirSync(join(dir, folder), { recursive: true });
      await expect(tend(ports, dir, ref)).rejects.toThrow(message);
      expect(existsSync(join(dir, folder))).toBe(true);
    });
  });
});

describe('text', () => {
  test.each(['json', 'yaml'] as const)('in %s steers no terminal, and reads back the same', (format) => {
    const value = Object.fromEntries([...STEERING].map((character) => [`a${character}`, `one\n${character}\ntwo`]));
    const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
    print(value, format);
    const [[printed]] = write.mock.calls;
    expect(printed).not.toMatch(OBEYED);
    expect((format === 'json' ? JSON.parse : parse)(printed)).toEqual(value);
  });

  test("makes no link, image or tag in a workflow's details", () => {
    const error = '![a](https://a.test/b) <img src=x> www.a.test\n# | `c`';
    const details = asMarkdown(explanationOf(planOf({ ...site(), workload: { error } })));
    expect(details).toContain(String.raw`\!\[a\](https\://a.test/b) \<img src=x\> www\.a.test \# \| \`c\``);
    expect(details).not.toMatch(/(?<!\\)[<[]/);
  });

  test.each(['m3; reboot', '--all'])('such as %j does not become a part of a suggested command', (name) => {
    const text = JSON.stringify(site({ machines: [{}, {}, dead] })).replaceAll('"m3"', JSON.stringify(name));
    expect(planOf(JSON.parse(text)).next.reason).toMatch(/ -n default NAME$/);
  });
});
