import { createHmac, hkdfSync } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, test } from 'vitest';
import { Keys } from '../../../src/backup/keys.js';
import { destinationOf, namespaceFolder } from '../../../src/backup/repository.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';

const [identity, successor] = [await generateIdentity(), await generateIdentity()];
const recipient = await identityToRecipient(identity);
const file = `# created: 2027-01-01T00:00:00Z\n# public key: ${recipient}\n${identity}\n`;
const parse = (text: string) => Keys.parse(text, 'The file');

describe('a key file', () => {
  test.each([
    ['as age-keygen writes it', file],
    ['with CRLF and a byte order mark', `\ufeff${file.replaceAll('\n', '\r\n')}`],
    ['with indents, blank lines and no last newline', `\n  ${identity} `],
  ])('is read %s', async (_, text) => expect((await parse(text)).recipient).toBe(recipient));

  test.each([
    ['a public key', recipient, 'has a public key'],
    ['only comments', '# nothing', 'is not a key file'],
    ['UTF-16', Buffer.from(`\ufeff${file}`, 'utf16le').toString(), 'in UTF-8'],
    ['a passphrase', '-----BEGIN AGE ENCRYPTED FILE-----', 'no passphrase'],
    ['a key that is cut short', identity.slice(0, -3), 'cut short'],
    ['a second key that is mistyped', `${identity}\n${successor.slice(0, -3)}`, 'cut short or mistyped'],
  ])('with %s is refused, and is not quoted', async (_, text, cause) => {
    const { message } = await parse(text).catch((error) => error);
    expect(message).toContain(cause);
    expect(message.toUpperCase()).not.toMatch(/AGE-SECRET-KEY-1|AGE1/);
  });
});

test('a document is signed as the docs say, and no other bytes pass', async () => {
  const keys = await parse(file);
  const signed = keys.sign({ text: 'two\nlines' });
  const [line, trailer] = signed.toString().split('\n');
  const key = Buffer.from(hkdfSync('sha256', identity, '', 'quorate.dev/backup/v1', 32));
  expect(JSON.parse(trailer)).toEqual({ hmac: createHmac('sha256', key).update(line).digest('hex') });
  expect(keys.authentic(signed)).toEqual({ text: 'two\nlines' });
  for (const forged of ['', line, `${signed}more`, signed.toString().replace('two', 'ten')])
    expect(keys.authentic(Buffer.from(forged))).toBeUndefined();
});

test('a new key that is put first opens what the old one wrote, but not the other way round', async () => {
  const [old, both] = [await parse(identity), await parse(`${successor}\n${identity}`)];
  const opened = (by: Keys, from: Keys) => buffer(by.decrypt(from.encrypt([Buffer.from('data')])));
  expect(String(await opened(both, old))).toBe('data');
  expect(both.authentic(old.sign({}))).toEqual({});
  await expect(opened(old, both)).rejects.toThrow();
  expect(old.authentic(both.sign({}))).toBeUndefined();
});

describe("the store's Secret", () => {
  const GOOD = { endpoint: 'https://s3.test:9000', accessKeyId: 'id', secretAccessKey: 'hush' };
  function destination(texts: object) {
    const secrets = { store: { ...GOOD, ...texts }, key: { 'key.txt': file } };
    const kube = { get: async (_, metadata) => ({ metadata, data: secretData(secrets[metadata.name]) }) };
    const spec = { store: { secretName: 'store', bucket: 'bucket', prefix: 'a/b' }, keySecretName: 'key' };
    return destinationOf(kube, { metadata: { namespace: 'team', name: 'policy' }, spec });
  }

  test('may have the newlines that echo leaves, and a slash after the endpoint', async () => {
    const read = await destination({ endpoint: 'https://s3.test:9000/\r\n', secretAccessKey: 'hush\n', region: '\n' });
    expect(read.access).toEqual((await destination({})).access);
    expect(namespaceFolder(read)).toBe('a/b/team/');
  });

  test.each([
    [{ endpoint: 's3.test' }, 'endpoint in Secret store must be like https://HOST[:PORT], with no path'],
    [
      { endpoint: 'https://id:hush@s3.test' },
      'endpoint in Secret store must be like https://HOST[:PORT], with no path',
    ],
    [{ endpoint: 'https://s3.test/bucket' }, 'endpoint in Secret store must be like https://HOST[:PORT], with no path'],
    [{ accessKeyId: 'id\nhush' }, 'accessKeyId in Secret store must be one word, in ASCII'],
    [{ secretAccessKey: '' }, 'Secret store has no secretAccessKey'],
  ])('with %j is refused', (texts, message) => expect(destination(texts)).rejects.toThrow(new Error(message)));
});
