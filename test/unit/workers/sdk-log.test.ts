import { pino } from 'pino';
import { expect, test } from 'vitest';
import { sdkLogger } from '../../../workers/runtime.js';

test("of what Temporal's SDK logs, plain values and the words of an error are kept, and no object", () => {
  const lines = [];
  const log = pino({ level: 'debug', base: null, timestamp: false }, { write: (line) => lines.push(JSON.parse(line)) });
  const transport = { user: { token: 'canary' } };
  const error = Object.assign(new Error('refused'), { transport });
  sdkLogger(log).debug('Creating worker', { options: { transport }, error, taskToken: 'abc', attempt: 2, runId: 'r' });
  expect(lines).toEqual([{ level: 20, msg: 'Creating worker', error: 'refused', attempt: 2, runId: 'r' }]);
});
