import { X509Certificate } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { Secrets } from '../../../src/api/core.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { blocksIn } from '../../../src/clients/pki/inspect.js';
import { Box } from '../../../src/local/box.js';
import { CLUSTER, type LiveCluster } from './cluster.js';
import { printedBy } from './etcdctl.js';

export async function certificatesOf(live: LiveCluster, purpose: string): Promise<X509Certificate[]> {
  const secret = await live.dev.management.get(Secrets, { namespace: 'default', name: `${CLUSTER}-${purpose}` });
  return blocksIn(secretText(secret, 'tls.crt')).map((block) => new X509Certificate(block));
}

/** The ca.crt of every host, workers too, by fingerprint. */
export function trustOfHosts(live: LiveCluster): Promise<string[][]> {
  return Promise.all(
    Box.all(live.dir).map(async ({ disk }) =>
      blocksIn(await readFile(join(disk, 'etc/kubernetes/pki/ca.crt'), 'utf8')).map(
        (block) => new X509Certificate(block).fingerprint256,
      ),
    ),
  );
}

/** Takes an admin's certificate, a service account's token and an etcd client's certificate. The result tries each. */
export async function leakCredentials(live: LiveCluster, account: string) {
  const kubeconfig = async () => parse(await live.dev.run('quorate', 'kubeconfig', CLUSTER));
  await live.inWorkload('create', 'serviceaccount', account);
  const users = {
    admin: (await kubeconfig()).users[0].user,
    token: { token: await live.inWorkload('create', 'token', account, '--duration=12h') },
  };
  const servers = async () => {
    const names = await live.machineNames();
    return Box.all(live.dir).filter((box) => names.includes(box.made().name));
  };
  const [{ disk }] = await servers();
  for (const end of ['crt', 'key'])
    await writeFile(
      join(live.dir, `${account}.${end}`),
      await readFile(join(disk, `etc/kubernetes/pki/etcd/healthcheck-client.${end}`)),
    );

  const outcome = (asking: Promise<unknown>, refusal: RegExp) =>
    asking.then(
      () => 'accepted',
      ({ message }) => (refusal.test(message) ? 'refused' : message),
    );
  // With the present CA, so that only the server can be the one who refuses.
  async function as(user) {
    const [config, path] = [await kubeconfig(), join(live.dir, `${account}.kubeconfig`)];
    config.users[0].user = user;
    await writeFile(path, stringify(config));
    return outcome(live.kubectl('--kubeconfig', path, 'auth', 'whoami'), /Unauthorized|provide credentials/);
  }
  return async () => {
    const [server] = await servers();
    const flags = [`--cert=${join(live.dir, account)}.crt`, `--key=${join(live.dir, account)}.key`];
    // Under TLS 1.3 the client sees only that etcd hangs up, so etcd's log has to say why.
    const rejections = async () =>
      (await readFile(join(server.disk, 'var/log/pods/etcd.log'), 'utf8')).split('signed by unknown authority').length;
    const before = await rejections();
    const etcd = await printedBy(server, [...flags, 'get', 'health']).then(
      () => 'accepted',
      async ({ message }) => ((await rejections()) > before ? 'refused' : message),
    );
    return { admin: await as(users.admin), token: await as(users.token), etcd };
  };
}
