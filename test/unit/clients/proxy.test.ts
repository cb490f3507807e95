import { expect, test } from 'vitest';
import { proxyFor } from '../../../src/clients/kube/proxy.js';

const HTTPS_PROXY = 'http://proxy.test:3128';
const chosen = (server: string, env: Record<string, string>, proxyUrl?: string) =>
  proxyFor(new URL(server), proxyUrl, env)?.host;

test.each([
  ['*', 'api.edge.test', true],
  ['edge.test', 'edge.test', true],
  ['other.test, EDGE.test', 'api.edge.test', true],
  ['edge.test', 'knowledge.test', false],
  ['.edge.test', 'api.edge.test', true],
  ['.edge.test', 'edge.test', false],
  ['*.edge.test', 'api.edge.test', true],
  ['edge.test:6443', 'edge.test:6443', true],
  ['edge.test:443', 'edge.test', true],
  ['edge.test:443', 'edge.test:6443', false],
  ['192.0.2.0/24', '192.0.2.7:6443', true],
  ['192.0.2.0/30', '192.0.2.7', false],
  ['192.0.2.0/99,,a/1', '192.0.2.7', false],
  ['192.0.2.7', '192.0.2.7:6443', true],
  ['2.7', '192.0.2.7', false],
  ['2001:db8::/32', '[2001:db8::7]', true],
  ['2001:db8:0::7', '[2001:db8::7]', true],
  ['[2001:db8::7]:6443', '[2001:db8::7]:6443', true],
  ['', 'localhost:6443', true],
  ['', '[::1]', true],
  ['', 'edge.test.', false],
])('NO_PROXY=%s exempts %s: %s', (NO_PROXY, host, exempt) => {
  expect(chosen(`https://${host}`, { HTTPS_PROXY, NO_PROXY })).toBe(exempt ? undefined : 'proxy.test:3128');
});

test('proxy-url goes before the environment, capitals before small letters, and HTTP_PROXY is not for https', () => {
  const server = 'https://edge.test';
  expect(chosen(server, { HTTPS_PROXY, NO_PROXY: '*' }, 'socks5://own.test')).toBe('own.test');
  expect(chosen(server, { HTTPS_PROXY, https_proxy: 'small.test' })).toBe('proxy.test:3128');
  expect(chosen(server, { HTTPS_PROXY, no_proxy: 'edge.test' })).toBeUndefined();
  expect(chosen(server, { HTTP_PROXY: HTTPS_PROXY })).toBeUndefined();
  expect(() => chosen(server, { HTTPS_PROXY: 'ftp://a:hunter2@b' })).toThrow(
    /^HTTPS_PROXY must be an http, https or socks5 URL$/,
  );
});
