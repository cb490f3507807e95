import { expect, test } from 'vitest';
import { runCommand } from '../../../src/cli/run.js';

const valid = {
  kubeconfig: '/nonexistent/kubeconfig',
  healthHost: '127.0.0.1',
  healthPort: '9440',
  remoteConnectionGracePeriod: 1,
  remoteConditionsGracePeriod: 2,
  bootstrapTokenTtl: 1,
  logLevel: 'error',
};

test.each([
  [{ namespace: '' }, '--namespace'],
  [{ namespace: 'one,two' }, '--namespace'],
  [{ healthHost: '' }, '--health-host'],
  [{ healthPort: '0' }, '--health-port'],
  [{ healthPort: '65536' }, '--health-port'],
  [{ healthPort: ':9440' }, '--health-port'],
])('quorate run refuses %o as wrong input', async (wrong, flag) => {
  const refusal = { name: 'InputError', message: expect.stringContaining(flag) };
  await expect(runCommand({ ...valid, ...wrong })).rejects.toMatchObject(refusal);
});
