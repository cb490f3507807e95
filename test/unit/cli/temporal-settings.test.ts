import { rmSync, writeFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { InputError } from '../../../src/cli/input-error.js';
import { temporalTarget } from '../../../src/cli/temporal-settings.js';
import { certificateFor } from '../../support/scripted-api.js';

const dir = await mkdtemp(join(tmpdir(), 'quorate-'));
const file = join(dir, 'temporal.toml');

function given(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`TEMPORAL_${name}`, value);
}

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith('TEMPORAL_')) vi.stubEnv(name, undefined);
  given({ CONFIG_FILE: file });
  rmSync(file, { force: true });
});
afterAll(() => rmSync(dir, { recursive: true }));

test('with no settings, or empty ones, it is a local Temporal without TLS', () => {
  const local = { connection: { address: '127.0.0.1:7233' }, namespace: 'default' };
  expect(temporalTarget({})).toEqual(local);
  given({ ADDRESS: '', NAMESPACE: '', API_KEY: '' });
  expect(temporalTarget({})).toEqual(local);
});

test('a flag goes before a variable, and a variable before the profile', () => {
  writeFileSync(file, '[profile.live]\naddress = "file.test:1"\nnamespace = "file"\n');
  given({ PROFILE: 'live' });
  expect(temporalTarget({})).toEqual({ connection: { address: 'file.test:1' }, namespace: 'file' });
  given({ ADDRESS: 'variable.test:1', NAMESPACE: 'variable' });
  expect(temporalTarget({})).toEqual({ connection: { address: 'variable.test:1' }, namespace: 'variable' });
  expect(temporalTarget({ temporalAddress: 'flag.test:1', temporalNamespace: 'flag' })).toEqual({
    connection: { address: 'flag.test:1' },
    namespace: 'flag',
  });
});

test('an API key turns TLS on, unless it is turned off', () => {
  given({ API_KEY: 'key' });
  expect(temporalTarget({}).connection).toMatchObject({ apiKey: 'key', tls: true });
  given({ TLS: 'false' });
  expect(temporalTarget({}).connection).toMatchObject({ apiKey: 'key', tls: false });
});

test.each([
  [{ PROFILE: 'absent' }, /Profile 'absent' not found/],
  [{ TLS_SERVER_CA_CERT_PATH: join(dir, 'absent.crt') }, /absent\.crt/],
  [{ TLS_CLIENT_CERT_DATA: 'alone' }, /certificate and its key/],
  [{ TLS_SERVER_CA_CERT_DATA: 'no PEM' }, /CA certificate is unusable/],
  [{ API_KEY: 'hunter2\n' }, /^(?!.*hunter2).*line break/s],
  [{ ADDRESS: 'https://temporal.test:7233' }, /not HOST or HOST:PORT/],
  [{ ADDRESS: 'temporal.test:72330' }, /not HOST or HOST:PORT/],
  [{ ADDRESS: 'temporal.test:7233\n' }, /not HOST or HOST:PORT/],
])('%o is wrong input', (variables, message) => {
  given(variables);
  expect(() => temporalTarget({})).toThrow(InputError);
  expect(() => temporalTarget({})).toThrow(message);
});

test('a client certificate has to come with its own key', async () => {
  const [one, other] = await Promise.all([certificateFor('one'), certificateFor('other')]);
  given({ TLS_CLIENT_CERT_DATA: one.cert, TLS_CLIENT_KEY_DATA: one.key });
  expect(temporalTarget({}).connection.tls).toHaveProperty('clientCertPair');
  for (const key of [other.key, one.key.slice(0, 80)]) {
    given({ TLS_CLIENT_KEY_DATA: key });
    expect(() => temporalTarget({})).toThrow(/client key is unusable/);
  }
  given({ TLS_CLIENT_CERT_DATA: one.key, TLS_CLIENT_KEY_DATA: one.cert });
  expect(() => temporalTarget({})).toThrow(/client certificate is unusable/);
});

test.each(['temporal', 'temporal_1.test:7233', '[::1]:7233', '::1'])('%s is an address', (address) => {
  expect(temporalTarget({ temporalAddress: address }).connection.address).toBe(address);
});

test('an empty flag is wrong input', () => {
  expect(() => temporalTarget({ temporalAddress: '' })).toThrow(/not HOST/);
  expect(() => temporalTarget({ temporalNamespace: '' })).toThrow(/namespace is empty/);
});

test('a broken file is not quoted', () => {
  writeFileSync(file, '[profile.default]\napi_key = "hunter2\n');
  expect(() => temporalTarget({})).toThrow(/^cannot read Temporal's settings: (?!.*hunter2)/s);
});
