// Quorate and the real kubectl get the same files and environment, and a server says what it saw of each.
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { execa } from 'execa';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { connectManagement, type KubeOptions } from '../../src/cli/management.js';
import { apiAnswers } from '../../src/clients/kube/api-answers.js';
import { stackTools } from '../../src/local/tools.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { ca, certificateFor, type Script, scriptedApi } from '../support/scripted-api.js';
import { scratchDir } from '../support/stack.js';
import { HIDDEN_HOST, startProxy } from '../support/workload/proxy.js';

const KUBECTL = join(await stackTools(), 'kubectl');
const V1 = 'client.authentication.k8s.io/v1';
let dir: string;

beforeEach(() => {
  dir = scratchDir();
  vi.stubEnv('HOME', dir);
  for (const name of ['KUBECONFIG', 'KUBERNETES_SERVICE_HOST', 'HTTPS_PROXY', 'https_proxy', 'NO_PROXY', 'no_proxy'])
    vi.stubEnv(name, '');
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
  rmSync(dir, { recursive: true });
});

const witness: Script = ({ url, headers, socket }) => ({
  path: url.split('?')[0],
  certificate: (socket as TLSSocket).getPeerCertificate().subject?.CN,
  ...Object.fromEntries(Object.entries(headers).filter(([name]) => /^(authorization|impersonate-)/.test(name))),
});

function file(name: string, content: string | object) {
  const path = join(dir, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : stringify(content), { mode: 0o700 });
  return path;
}

const config = (name: string, cluster: object, user: object = { token: name }) => ({
  'current-context': name,
  contexts: [{ name, context: { cluster: name, user: name, namespace: name } }],
  clusters: [{ name, cluster }],
  users: [{ name, user }],
});

function connect(options: KubeOptions = {}) {
  const management = connectManagement(options);
  onTestFinished(() => management.kube.close());
  return { ...management, ask: (method?: 'POST') => management.kube.transport.json({ method, path: '/seen' }) };
}

/** What the server saw, which has to be the same of both. */
async function seen(options: KubeOptions = {}) {
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  const { stdout } = await execa(KUBECTL, ['get', '--raw', '/seen', ...flags], { stdin: 'ignore' });
  expect(await connect(options).ask()).toEqual(JSON.parse(stdout));
  return JSON.parse(stdout);
}

async function withUser(user: object, script = witness, cluster = {}) {
  const api = await scriptedApi(script);
  vi.stubEnv('KUBECONFIG', file('own/config', config('lab', { ...api.cluster, ...cluster }, user)));
  return api;
}

describe('several files', () => {
  test.each([
    ['lab:live', {}, 'lab'],
    ['live:lab', {}, 'live'],
    ['lab:live', { context: 'live' }, 'live'],
    ['missing:empty::comment:nulls:lab:lab:live', {}, 'lab'],
    ['lab:namesake', {}, 'lab'],
    ['namesake:lab', {}, 'namesake'],
    ['pointer:lab:live', {}, 'live'],
    ['utf16:lab', {}, 'utf16'],
    ['', {}, 'home'],
  ])('KUBECONFIG=%s with %j leads to %s', async (names, options, winner) => {
    const { cluster } = await scriptedApi(witness);
    for (const name of ['lab', 'live']) file(name, config(name, cluster));
    file('.kube/config', config('home', cluster));
    file('namesake', config('lab', cluster, { token: 'namesake', as: 'ada' }));
    file('pointer', { 'current-context': 'live' });
    writeFileSync(join(dir, 'utf16'), `\ufeff${stringify(config('utf16', cluster))}`, 'utf16le');
    file('empty', '');
    file('comment', '# nothing yet\n');
    file('nulls', { 'current-context': '', clusters: null, contexts: null, users: null });
    vi.stubEnv(
      'KUBECONFIG',
      names.replace(/\w+/g, (name) => join(dir, name)),
    );
    expect((await seen(options)).authorization).toBe(`Bearer ${winner}`);
    expect(connect(options).namespace).toBe(winner === 'namesake' ? 'lab' : winner);
  });

  test('a path is relative to the file that has the entry, and --kubeconfig stands alone', async () => {
    const { cluster } = await scriptedApi(witness);
    const { cert, key } = await certificateFor('ada');
    const user = { 'client-certificate': 'crt', 'client-key': 'key', tokenFile: 'token' };
    const { users, ...rest } = config('lab', { server: cluster.server, 'certificate-authority': 'ca' }, user);
    for (const [name, text] of Object.entries({ 'a/ca': ca.cert, 'b/crt': cert, 'b/key': key, 'b/token': 'filed\n' }))
      file(name, text);
    vi.stubEnv('KUBECONFIG', `${file('a/config', rest)}:${file('b/config', { users })}`);
    expect(await seen()).toMatchObject({ certificate: 'ada', authorization: 'Bearer filed' });
    expect(await seen({ kubeconfig: file('live', config('live', cluster)) })).toEqual({
      path: '/seen',
      authorization: 'Bearer live',
    });
  });

  test.each([
    ['users: [{name: a, user: {token: hunter2}', 'is not YAML at line 1'],
    ['users: [{name: a, user: {}}, {name: a, user: {token: hunter2}}]', 'two of its users are named "a"'],
    ['hunter2', 'is no kubeconfig'],
  ])('%s is an error for both, also after a good file', async (text, message) => {
    const { cluster } = await scriptedApi(witness);
    vi.stubEnv('KUBECONFIG', `${file('lab', config('lab', cluster))}:${file('bad', text)}`);
    await expect(execa(KUBECTL, ['config', 'view'])).rejects.toThrow('error loading config file');
    expect(() => connect()).toThrow(new RegExp(`^(?!.*hunter2).*/bad: .*${message}`));
  });

  test('nothing is made up where there is no file, or no such context', () => {
    expect(() => connect()).toThrow('no kubeconfig was found');
    expect(() => connect({ kubeconfig: join(dir, 'missing') })).toThrow('ENOENT');
    expect(() => connect({ kubeconfig: file('pointer', { 'current-context': 'gone' }) })).toThrow('no context "gone"');
  });
});

test.each([
  'hold edge',
  'resume edge',
  'approve fleet canary',
  'restart edge',
  'replace edge-1',
  'takeover edge',
  'release edge',
])('%s names its context on standard error', async (command) => {
  const { cluster } = await withUser({}, (_, response) => void response.writeHead(404).end());
  const { stdout, stderr } = await execa('node', [QUORATE_BIN, ...command.split(' '), '-o', 'json'], { reject: false });
  expect([stdout, stderr.split('\n')[0]]).toEqual(['', `Using context lab (${cluster.server})`]);
});

describe('a user', () => {
  test('is impersonated with groups, UID and extras', async () => {
    const extra = { 'acme.test/ticket (id)': ['1', '2'] };
    await withUser({
      username: 'me',
      password: 'pw',
      as: 'ada',
      'as-uid': '7',
      'as-groups': ['ops', 'büro'],
      'as-user-extra': extra,
    });
    expect(Object.keys(await seen())).toHaveLength(6);
  });

  test('with groups and no name to impersonate is refused', async () => {
    await withUser({ token: 'admin', 'as-groups': ['viewers'] });
    await expect(execa(KUBECTL, ['get', '--raw', '/seen'])).rejects.toThrow('without impersonating a user');
    expect(() => connect()).toThrow('need a user name');
  });

  test('has a tokenFile that outranks the token, follows rotation, and is never left out', async () => {
    await withUser({ token: 'inline', tokenFile: file('token', 'first') });
    expect((await seen()).authorization).toBe('Bearer first');
    const { ask } = connect();
    await ask();
    file('token', 'second');
    expect((await ask()).authorization).toBe('Bearer second');
    rmSync(join(dir, 'token'));
    expect((await ask()).authorization).toBe('Bearer second');

    const { requests } = await withUser({ tokenFile: 'absent' });
    await expect(connect().ask()).rejects.toThrow("cannot read the kubeconfig's tokenFile");
    expect(requests).toEqual([]);
  });

  test('of the oidc auth-provider shows its ID token', async () => {
    const token = [{}, { exp: 2 ** 32 }, {}]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    const settings = { 'id-token': token, 'client-id': 'a', 'idp-issuer-url': 'https://127.0.0.1:1' };
    await withUser({ 'auth-provider': { name: 'oidc', config: settings } });
    expect((await seen()).authorization).toBe(`Bearer ${token}`);
  });
});

describe('a credential plugin', () => {
  /** It logs what it was told, and gives the token `run-N`. */
  function plugin(status: object = {}, { before = '', ...exec }: Record<string, unknown> = {}) {
    const credential = JSON.stringify({
      apiVersion: V1,
      kind: 'ExecCredential',
      status: { token: 'run-%d', ...status },
    });
    const log = join(dir, 'runs');
    file('own/credential', credential);
    file(
      'own/login',
      `#!/bin/sh\nprintf '%s\\n' "$(printf %s "$KUBERNETES_EXEC_INFO")" >> ${log}\n${before}\nsed "s/%d/$(wc -l < ${log} | tr -d ' ')/" ${dir}/own/credential\n`,
    );
    return { exec: { apiVersion: V1, command: './login', interactiveMode: 'IfAvailable', ...exec } };
  }
  const runs = () =>
    existsSync(join(dir, 'runs'))
      ? readFileSync(join(dir, 'runs'), 'utf8')
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line))
      : [];

  test.each([false, true])('is told the same, with provideClusterInfo: %s', async (provideClusterInfo) => {
    const { cert, key } = await certificateFor('ada');
    const exec = {
      provideClusterInfo,
      args: ['a b'],
      env: [{ name: 'B', value: 'a b' }],
      before: '[ "$1" = "$B" ] || exit 1',
    };
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }];
    await withUser(plugin({ token: 'same', clientCertificateData: cert, clientKeyData: key }, exec), witness, {
      extensions,
    });
    expect(await seen()).toMatchObject({ certificate: 'ada', authorization: 'Bearer same' });
    expect(runs()).toHaveLength(2);
    expect(runs()[1]).toEqual(runs()[0]);
  });

  test('is not run beside a token', async () => {
    await withUser({ ...plugin(), token: 'inline' });
    expect([(await seen()).authorization, runs()]).toEqual(['Bearer inline', []]);
  });

  test('runs once for all requests, and again when its token has expired', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2030-01-01T00:00:00Z') });
    await withUser(plugin({ expirationTimestamp: '2030-01-01T01:00:00Z' }));
    const { ask } = connect();
    await Promise.all([ask(), ask(), ask()]);
    expect((await ask()).authorization).toBe('Bearer run-1');
    vi.setSystemTime('2030-01-01T01:00:01Z');
    expect((await ask()).authorization).toBe('Bearer run-2');
  });

  test('runs once more after a 401, and the requests go on with the new token', async () => {
    let revoked = /run-1/;
    const api = await withUser(plugin(), (request, response, count) =>
      revoked.test(request.headers.authorization)
        ? void response.writeHead(401).end()
        : witness(request, response, count),
    );
    const { ask } = connect();
    const answers = await Promise.all([ask(), ask('POST'), ask()]);
    expect(answers.map(({ authorization }) => authorization)).toEqual(Array(3).fill('Bearer run-2'));
    revoked = /run/;
    api.requests.length = 0;
    await expect(ask()).rejects.toMatchObject({ status: 401 });
    expect(api.requests).toHaveLength(2);
  });

  test("may take a minute, after which a worker's change is not sent", async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { requests } = await withUser(plugin({}, { before: `until [ -e ${dir}/done ]; do sleep 0.05; done` }));
    const [command, worker] = [connect(), connect()];
    worker.kube.transport.serves = 'worker';
    const outcomes = Promise.allSettled([command.ask('POST'), worker.ask(), worker.ask('POST')]);
    await vi.waitFor(() => expect(runs()).toHaveLength(2), { timeout: 120_000 });
    vi.setSystemTime(Date.now() + 60_000);
    file('done', '');
    expect((await outcomes).map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
    expect(requests).toHaveLength(2);
  });

  test('shows its prompt, and a command runs it once also when it fails', async () => {
    await withUser(plugin({}, { before: 'echo "Open the link" >&2; echo hunter2; exit 3' }));
    const { stderr, exitCode } = await execa('node', [QUORATE_BIN, 'wait', 'edge'], { reject: false, stdin: 'ignore' });
    expect([exitCode, runs().length]).toEqual([1, 1]);
    expect(stderr).toMatch(/^Open the link\nquorate: the credential plugin \S+ failed with exit code 3$/);
  });

  test.each([
    [{}, { command: './absent', installHint: 'Ask the platform team.' }, 'was not found. Ask the platform team.'],
    [{}, { interactiveMode: 'Always' }, 'needs a terminal'],
    [{}, { apiVersion: `${V1}beta1` }, 'but the kubeconfig asks for'],
    [{}, { before: 'echo hunter2' }, /did not print JSON$/],
    [{ token: '' }, {}, 'neither a token nor a certificate'],
  ])('with %j %j fails for both, and nothing is sent', async (status, exec, message) => {
    const { requests } = await withUser(plugin(status, exec));
    await expect(execa(KUBECTL, ['get', '--raw', '/seen'], { stdin: 'ignore' })).rejects.toThrow('getting credentials');
    await expect(connect().ask()).rejects.toThrow(message);
    expect(requests).toEqual([]);
  });
});

describe('a proxy', () => {
  test.each([
    ['HTTPS_PROXY', 'http://'],
    ['https_proxy', ''],
    ['HTTPS_PROXY', 'socks5://'],
  ])('is taken from %s=%sHOST, also to ask whether an endpoint answers', async (variable, scheme) => {
    const { cluster, port } = await scriptedApi(() => ({ kind: 'APIVersions' }));
    const proxy = await startProxy(port, 'ali:sesame');
    onTestFinished(proxy.stop);
    vi.stubEnv(variable, `${scheme}ali:sesame@${proxy.address}`);
    vi.stubEnv('KUBECONFIG', file('lab', config('lab', { ...cluster, server: `https://${HIDDEN_HOST}:${port}` })));
    await seen();
    expect(await apiAnswers(`${HIDDEN_HOST}:${port}`)).toBe(true);
    expect(proxy.accepted).toBe(3);
    await seen({ kubeconfig: file('near', config('near', cluster)) });
    expect(proxy.accepted).toBe(3);
  });

  test('that is `kubectl proxy` adds its own credentials, and gets none', async () => {
    await withUser({ token: 'its own' });
    const kubectl = execa(KUBECTL, ['proxy', '--address=127.0.0.1', '--port=0'], { reject: false });
    onTestFinished(() => void kubectl.kill());
    const [address] = /127\S+/.exec((await once(kubectl.stdout, 'data'))[0]);
    for (const server of [`http://${address}`, address])
      expect((await seen({ kubeconfig: file('near', config('near', { server })) })).authorization).toBe(
        'Bearer its own',
      );
  });
});
