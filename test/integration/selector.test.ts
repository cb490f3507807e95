import { afterAll, beforeAll, expect, test } from 'vitest';
import { ConfigMaps } from '../../src/api/core.js';
import { InputError } from '../../src/cli/input-error.js';
import { parseSelector } from '../../src/cli/selector.js';
import { KubeError } from '../../src/clients/kube/kube.js';
import { startTestApiServer, type TestApiServer } from '../support/stack.js';
import { objectOf } from '../support/standalone.js';

const LABELS = [
  {},
  { a: '' },
  { a: 'x' },
  { a: 'y', b: 'x' },
  { a: 'in', in: 'notin', notin: 'in' },
  { a: '7', 'example.com/b': 'X.y_z-0' },
  { a: '007' },
  { a: '9007199254740993' },
  { a: '9223372036854775808' },
  { constructor: 'x' },
];

const SELECTORS = [
  ...['', ' ', 'a', '!a', ' ! a ', '!!a', '!', 'a b', 'A', 'constructor', '!constructor', 'toString', '__proto__'],
  ...['a=x', 'a==x', 'a!=x', 'a = x', 'a\t=\nx', 'a=', 'a==', 'a!=', 'a=,b', 'a===x', 'a= =x', 'a! =x', 'a=!x', '=x'],
  ...['!a=x', 'a=x y', 'a=x=y', 'a=(x)', 'a=-x', 'a=x-', 'a="x"', 'a=é', 'a\u00a0=x', '\u00a0a', '\va', 'a=*', 'a=x;b'],
  ...['a,b', 'a , !b', 'a=y,b=x', 'a=x,a=y', 'a,', ',a', 'a,,b', ',', 'a=x,', 'a)', '(a)', 'a,b)'],
  ...['a in (x)', 'a in(x,y)', 'a in ( x , y )', 'a notin (x,y)', 'a in (x,y),b', 'b,a notin (x),a', 'a in (x,\ny)'],
  ...[
    'a in ()',
    'a notin ()',
    'a in (,)',
    'a in (x,)',
    'a in (,x)',
    'a in (x,,y)',
    'a in (x,,)',
    'a in (,,)',
    'a in (x,,,)',
  ],
  ...['a in (,,x)', 'a in (,,,)', 'a in (x,,,y)', 'a in (x, ,)', 'a in (x,,,,)'],
  ...[
    'a in x',
    'a in (x',
    'a in x)',
    'a in (x y)',
    'a in ((x))',
    'a in (x))',
    'a IN (x)',
    'ain (x)',
    'a in',
    'a in (x) b',
  ],
  ...['a not in (x)', '!a in (x)', 'a in (x),b in (x)', 'a in (x)(y)', 'a in (-x)'],
  ...['in', '!in', 'in=notin', 'a=in', 'in in (notin)', 'notin notin (in)', 'a in (in,notin)', 'in (x)'],
  ...['a>6', 'a>7', 'a<8', 'a < 007', 'a>-1', 'a>+1', 'a>x', 'a>', 'a>=1', 'a>1.5', 'a>1e3', 'a>9007199254740992'],
  ...['a<9223372036854775807', 'a>9223372036854775807', 'a<9223372036854775808', `a>${'0'.repeat(64)}`],
  ...[
    'example.com/b',
    'example.com/b=X.y_z-0',
    'Example.com/b',
    'example..com/b',
    'example-.com/b',
    'a/b/c',
    '/b',
    'a/',
  ],
  ...[63, 64].flatMap((length) => ['a'.repeat(length), `a=${'x'.repeat(length)}`]),
  ...[253, 254].map((length) => `${'a'.repeat(length)}/b`),
];

let server: TestApiServer;
beforeAll(async () => {
  server = await startTestApiServer();
  for (const [at, labels] of LABELS.entries())
    await server.client.create(ConfigMaps, objectOf(ConfigMaps, `n${at}`, { metadata: { labels } }));
});
afterAll(() => server?.stop());

test('a selector selects what it does on an API server, and is refused where that refuses it', async () => {
  const [theirs, ours] = [new Map(), new Map()];
  const refusedBy = (type) => (error) =>
    error instanceof type && [400, undefined].includes(error.status) ? 'refused' : Promise.reject(error);
  const select = async (selector) => {
    const matches = parseSelector(selector);
    return LABELS.flatMap((labels, at) => (matches(labels) ? `n${at}` : [])).join();
  };
  for (const selector of SELECTORS) {
    const listing = server.client.listing(ConfigMaps, { namespace: 'default' }, { selector });
    theirs.set(
      selector,
      await listing.then(({ items }) => items.map(({ metadata }) => metadata.name).join(), refusedBy(KubeError)),
    );
    ours.set(selector, await select(selector).catch(refusedBy(InputError)));
  }
  expect([theirs.get('a=x'), theirs.get('a b')]).toEqual(['n2', 'refused']);
  expect(ours).toEqual(theirs);
});
